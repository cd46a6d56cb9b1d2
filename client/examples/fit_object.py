"""Adam recovers the pose of a crate from one picture of it, by splatd's gradients.

The server needs the scenes town and crate; docs/locating.md has the commands.
"""

import argparse
import math

import torch

import splatd
from splatd.autograd import render, rotation_matrix

CRATE = [splatd.Object("crate")]
TRUE_POSITION, TRUE_TURN = torch.tensor([[0.0, -1.2, 0.0]]), torch.tensor([[0.2, 0.6, 0.1]])
CAMERA = splatd.Camera.look_at((1.2, -2, -2), (0, -1.2, 0), up=(0, -1, 0), width=160, height=120)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="127.0.0.1:50051")
    parser.add_argument("--scene", default="town")
    parser.add_argument("--steps", type=int, default=100)
    arguments = parser.parse_args()

    with splatd.Client(arguments.server) as client:
        def draw(position, turn):
            return render(client, CAMERA, scene=arguments.scene, objects=CRATE, object_positions=position,
                          object_rotations=rotation_matrix(turn)).color

        target = draw(TRUE_POSITION, TRUE_TURN)
        position = (TRUE_POSITION + torch.tensor([0.15, -0.1, 0.1])).requires_grad_()
        turn = (TRUE_TURN + torch.tensor([0.1, -0.2, 0.1])).requires_grad_()
        adam = torch.optim.Adam([position, turn], lr=0.03, betas=(0.8, 0.95))
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, arguments.steps)
        for step in range(arguments.steps + 1):
            loss = (draw(position, turn) - target).square().mean()
            if step % 20 == 0 or step == arguments.steps:
                print(f"step {step:3}: loss {loss.item():.6f}, {(position - TRUE_POSITION).norm():.4f} m and "
                      f"{math.degrees((turn - TRUE_TURN).norm()):.2f} degrees off")
            adam.zero_grad()
            loss.backward()
            adam.step()
            schedule.step()


if __name__ == "__main__":
    main()
