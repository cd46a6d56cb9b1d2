"""Pictures of Gaussian-splat scenes from a splatd server, as NumPy arrays.

    with splatd.Client("127.0.0.1:50051") as client:
        scene = client.scenes()[0]
        picture = client.render(scene.home, scene=scene.name, depth=True)
"""

from splatd._arrays import GpuArray
from splatd._batch_renderer import BatchRenderer
from splatd._camera import Camera, Lens, Pose
from splatd._client import Client, Hit, Scene
from splatd._connection import Error
from splatd._fitting import Gradient, Location
from splatd._objects import CutOut, Object
from splatd._pictures import Batch, Frame, Picture
from splatd._watch import Watch

__all__ = ["Batch", "BatchRenderer", "Camera", "Client", "CutOut", "Error", "Frame", "GpuArray", "Gradient",
           "Hit", "Lens", "Location", "Object", "Picture", "Pose", "Scene", "Watch"]
