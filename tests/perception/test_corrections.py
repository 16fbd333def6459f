import numpy as np

from shature.perception.corrections import finalize_labels
from shature.structures.labels import Label
from shature.structures.pose import Pose
from shature.structures.skeleton import TEMPLATE


def test_final_labels_exclude_a_touching_neighbor_and_a_detached_object():
    pose, neighbor = (Pose(TEMPLATE[:, :2] * 100 + (x, 60), (400, 340)) for x in (100, 220))
    labels = np.zeros((340, 400), np.uint8)
    labels[60:160, 60:260] = Label.UPPER
    labels[300:330, 5:25] = Label.BAG
    final = finalize_labels(labels, pose, [neighbor])
    assert final[[100, 100, 310], [100, 220, 10]].tolist() == [Label.UPPER, Label.BACKGROUND, Label.BACKGROUND]
