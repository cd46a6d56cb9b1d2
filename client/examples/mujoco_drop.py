"""MuJoCo drops crates, balls and barrels on a crossroads of the demo's town, and two cameras watch.

The server needs the scenes town, crate, ball and barrel; docs/objects.md has the commands. For each
camera and frame this saves color/CAMERA_FRAME.png, and the same under depth/ and ids/ as .npy.
"""

import argparse
from pathlib import Path

import mujoco
import numpy as np
import PIL.Image

import splatd

# MuJoCo's world has the town's own axes, in metres, so its poses need no conversion.
UP = np.array([0, -1.0, 0])
# The shape of each of `splatctl synth`'s objects at a scale of 1.
GEOMS = {"crate": 'type="box" size="0.5 0.5 0.5"',
         "ball": 'type="sphere" size="0.5" condim="6" friction="1 0.05 0.12"',
         "barrel": 'type="cylinder" size="0.35" fromto="0 -0.5 0 0 0.5 0" condim="6" friction="1 0.05 0.08"'}
OBJECTS = [splatd.Object(scene, id) for id, scene in enumerate([*GEOMS] * 3, start=1)]
GROUND_SIDE, GROUND_CELLS = 40, 160  # Around the origin, which is at the crossroads.
FRAMES_A_SECOND, STEPS_TO_A_FRAME = 30, 16


def scan_heights(client):
    """The height of whatever is uppermost, in rows along X, from the least Z on."""
    altitude = 100
    down = splatd.Pose(altitude * UP, [[1, 0, 0], [0, 0, 1], [0, -1, 0]])
    camera = splatd.Camera.orthographic(GROUND_CELLS, GROUND_CELLS, GROUND_SIDE).at(down)
    return altitude - client.render(camera, scene="town", tau=0, depth=True).depth[::-1]


def make_model(heights, crossroads):
    """The town as a height field, and a body for each object, in a loose column over the crossroads."""
    random, bodies = np.random.default_rng(3), []
    for i, placed in enumerate(OBJECTS):
        x, y, z = crossroads + (2.5 + 1.6 * i) * UP + random.uniform(-1, 1, 3) * (1.2, 0, 1.2)
        roll, pitch, yaw = random.uniform(0, 360, 3)
        bodies.append(f'<body pos="{x} {y} {z}" euler="{roll} {pitch} {yaw}">'
                      f'<freejoint/><geom density="100" {GEOMS[placed.scene]}/></body>')
    reach = GROUND_SIDE / 2 * (1 - 1 / GROUND_CELLS)  # To the middle of the outermost cell.
    lowest, relief = heights.min(), np.ptp(heights)
    model = mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <option gravity="0 9.81 0" timestep="{1 / (STEPS_TO_A_FRAME * FRAMES_A_SECOND)}" cone="elliptic"/>
          <asset>
            <hfield name="town" nrow="{GROUND_CELLS}" ncol="{GROUND_CELLS}"
                    size="{reach} {reach} {relief} 1"/>
          </asset>
          <worldbody>
            <geom type="hfield" hfield="town" pos="0 {-lowest} 0" xyaxes="1 0 0 0 0 1"/>
            {"".join(bodies)}
          </worldbody>
        </mujoco>""")
    model.hfield_data[:] = ((heights - lowest) / relief).ravel()
    return model


def cameras_at(seconds, crossroads):
    """One stands in the street, and the other is a drone's that circles."""
    bearing = 2.2 + 0.2 * seconds
    eyes = {"street": (-9, -2.2, 0), "drone": (7 * np.cos(bearing), -9, 7 * np.sin(bearing))}
    return {name: splatd.Camera.look_at(crossroads + eye, crossroads + UP, UP, 640, 480, fov=70)
            for name, eye in eyes.items()}


def save(folder, name, batch, view):
    for channel in "color", "depth", "ids":
        (folder / channel).mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(batch.color[view]).save(folder / f"color/{name}.png")
    np.save(folder / f"depth/{name}.npy", batch.depth[view, :, :, 0])
    np.save(folder / f"ids/{name}.npy", batch.ids[view, :, :, 0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to save")
    parser.add_argument("--server", default="127.0.0.1:50051")
    parser.add_argument("--memory", choices=["grpc", "host"], default="grpc")
    parser.add_argument("--seconds", type=float, default=4)
    options = parser.parse_args()

    with splatd.Client(options.server) as client:
        heights = scan_heights(client)
        crossroads = heights[GROUND_CELLS // 2, GROUND_CELLS // 2] * UP
        model = make_model(heights, crossroads)
        data = mujoco.MjData(model)
        renderer = client.batch_renderer(cameras_at(0, crossroads)["street"], scene="town", objects=OBJECTS,
                                         depth=True, ids=True, memory=options.memory)
        for frame in range(round(options.seconds * FRAMES_A_SECOND)):
            mujoco.mj_step(model, data, nstep=STEPS_TO_A_FRAME)
            cameras = cameras_at(data.time, crossroads)
            batch = renderer.render([camera.position for camera in cameras.values()],
                                    [camera.rotation for camera in cameras.values()],
                                    object_positions=data.xpos[1:],  # Body 0 is the world.
                                    object_rotations=data.xmat[1:].reshape(-1, 3, 3))
            for view, name in enumerate(cameras):
                save(options.folder, f"{name}_{frame:04}", batch, view)

    for placed, (x, y, z) in zip(OBJECTS, data.xpos[1:]):
        print(f"{placed.scene} {placed.id} is at {x:.2f}, {y:.2f}, {z:.2f}")


if __name__ == "__main__":
    try:
        main()
    except splatd.Error as error:
        raise SystemExit(error) from None
