from matplotlib.figure import Figure

from cellbench.report.labels import label_points


def labelled(*lines):
    axes = Figure().subplots()
    axes.set(xlim=(0, 2), ylim=(0, 2))
    for xs, ys in lines:
        axes.plot(xs, ys)
    label_points([(axes, [(1, 1, "batch 8")])])
    [note] = (text for text in axes.texts if text.get_text())
    return note.get_window_extent(), axes.transData.transform((1, 1))


def test_a_label_keeps_clear_of_the_line_through_its_point():
    box, (_, height) = labelled(([0, 2], [1, 1]))
    assert box.y0 > height


def test_a_label_among_many_lines_is_kept_beside_its_point():
    box, (across, height) = labelled(*(([0, 2], [y / 50] * 2) for y in range(100)))
    assert box.y0 < height < box.y1 and box.x0 > across
