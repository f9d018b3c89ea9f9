"""The labels that a printed loader gives a folder's images."""

import pytest

from cellbench.suites.augment.data.listing import labels_of, list_images


@pytest.mark.parametrize("around", ["", "images/", "/data/my images/"])
def test_a_class_holds_all_below_it(around):
    names = ["ants/1.jpg", "ants/more/2.jpg", "ants-2/3.jpg", "train/4.jpg"]
    assert [*labels_of(around + name for name in names).values()] == [0, 0, 1, 2]


def test_splits_are_not_taken_for_classes(tmp_path):
    for name in ("all/train/ants/1.jpg", "all/test/ants/2.jpg"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    with pytest.raises(ValueError, match="holds train and test"):
        list_images(str(tmp_path), (".jpg",), [], [])
    assert [label for _, label in list_images(str(tmp_path), (".jpg",), [], ["test/"])] == [0]
