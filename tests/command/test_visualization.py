import shutil
import xml.etree.ElementTree as ET

import pytest

import regluon as mx

SHAPE = {"data": (1, 3, 16, 16)}


def graph():
    x = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=4, stride=(2, 2), name="conv")
    x = mx.sym.Pooling(mx.sym.BatchNorm(x, name="bn"), kernel=(2, 2), name="pool")
    x = mx.sym.concat(*mx.sym.split(x, 2, name="halves"), name="cat")
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(x, num_hidden=10, name="fc"), name="sm")


def rows(capsys):
    return [line.split() for line in capsys.readouterr().out.splitlines() if line[0] not in "_="]


def test_summary_has_mxnets_figures(capsys):
    mx.viz.print_summary(graph(), SHAPE)
    assert rows(capsys)[1:] == [
        ["data(null)", "3x16x16", "0"],
        ["conv(Convolution)", "4x7x7", "112", "data"],
        ["bn(BatchNorm)", "4x7x7", "8", "conv"],
        ["pool(Pooling)", "4x6x6", "0", "bn"],
        ["halves(SliceChannel)", "2x6x6", "0", "pool"],
        ["cat(Concat)", "4x6x6", "0", "halves"],
        ["halves"],
        ["fc(FullyConnected)", "10", "1450", "cat"],
        ["sm(SoftmaxOutput)", "10", "0", "fc"],
        ["Total", "params:", "1570"],
    ]


def test_summary_counts_a_shared_weight_once_and_admits_what_it_cannot_count(capsys):
    layer = mx.gluon.nn.Dense(3)
    mx.viz.print_summary(layer(layer(mx.sym.var("data"))), {"data": (1, 3)})
    assert rows(capsys)[-1] == ["Total", "params:", "12"]
    mx.viz.print_summary(graph())
    assert "more;" in rows(capsys)[-1]


def test_plot_labels_edges_and_hides_weights():
    pytest.importorskip("graphviz")
    picture = mx.viz.plot_network(graph(), shape=SHAPE, dtype={"data": "float64"}, node_attrs={"shape": "oval"})
    assert 'conv -> bn [label=" 4x7x7(float64)"]' in picture.source and "3x3/2x2, 4" in picture.source
    assert "conv_weight" not in picture.source and "shape=box" not in picture.source
    whole = mx.viz.plot_network(graph(), shape=SHAPE, hide_weights=False)
    assert 'conv_weight -> conv [label=" 4x3x3x3"]' in whole.source


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_names_stay_text_in_a_notebook():
    pytest.importorskip("graphviz")
    names = ['a"b', "<b>bold</b>", "back\\slash\\", "\\N", "a:b", "x &amp; y", "node", "same", "same", "名前"]
    x = mx.sym.var("<data>")
    for name in names:
        x = mx.sym.relu(x, name=name)
    image = mx.viz.plot_network(x, title='a "title"\\')._repr_mimebundle_()["image/svg+xml"]
    texts = [element.text for element in ET.fromstring(image).iter("{http://www.w3.org/2000/svg}text")]
    assert sorted(text for text in texts if text != "relu") == sorted(["<data>", *names])


def test_mistakes():
    with pytest.raises(TypeError, match=r"block\(mx.sym.var"):
        mx.viz.print_summary(mx.gluon.nn.Dense(1))
    with pytest.raises(mx.MXNetError, match="Did you mean 'data'"):
        mx.viz.print_summary(graph(), {"dta": (1, 3, 16, 16)})
