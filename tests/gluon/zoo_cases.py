"""What is compared between the model zoo and MXNet's. `record_blocks.py` writes what MXNet answered."""

from gluon import observe

NAMES = [
    "alexnet",
    "inceptionv3",
    *(f"densenet{n}" for n in (121, 161, 169, 201)),
    *(f"mobilenet{version}{width}" for version in ("", "v2_") for width in (0.25, 0.5, 0.75, 1.0)),
    *(f"resnet{n}_v{version}" for n in (18, 34, 50, 101, 152) for version in (1, 2)),
    *(f"squeezenet{version}" for version in (1.0, 1.1)),
    *(f"vgg{n}{suffix}" for n in (11, 13, 16, 19) for suffix in ("", "_bn")),
]

# A small member of each family, and the side of the least image that it takes.
SMALL = {
    "alexnet": (lambda zoo: zoo.alexnet(classes=5).features[:9], 63),
    "densenet": (lambda zoo: zoo.DenseNet(8, 4, [2, 2], dropout=0.1, classes=5), 56),
    "inception": (lambda zoo: zoo.inception_v3(classes=5).features[:12], 75),
    "mobilenet": (lambda zoo: zoo.mobilenet0_25(classes=5), 32),
    "mobilenet v2": (lambda zoo: zoo.get_mobilenet_v2(0.3, classes=5), 32),
    "resnet v1": (lambda zoo: zoo.ResNetV1(zoo.BasicBlockV1, [2, 1], [4, 4, 8], classes=5), 32),
    "resnet v1 bottleneck": (lambda zoo: zoo.ResNetV1(zoo.BottleneckV1, [2, 1], [4, 8, 16], 5, thumbnail=True), 8),
    "resnet v2": (lambda zoo: zoo.ResNetV2(zoo.BasicBlockV2, [2, 1], [4, 4, 8], 5, thumbnail=True), 8),
    "resnet v2 bottleneck": (lambda zoo: zoo.ResNetV2(zoo.BottleneckV2, [2, 1], [4, 8, 16], classes=5), 32),
    "squeezenet": (lambda zoo: zoo.squeezenet1_1(classes=5), 224),
    "vgg": (lambda zoo: zoo.VGG([1, 2], [4, 8], classes=5, batch_norm=True).features[:12], 8),
}


def structure(mx, name):
    """Checksums of the printed network, its parameters, its graph, and the shapes that an image gives the weights."""
    with mx.name.NameManager():
        net = mx.gluon.model_zoo.vision.get_model(name)
        nodes = observe.nodes_of(mx, observe.Case(None, [()]), net)
    graph, side = net(mx.sym.var("data")), 299 if name == "inceptionv3" else 224
    shapes = [[list(shape) for shape in group] for group in graph.infer_shape(data=(1, 3, side, side))]
    parts = {"repr": repr(net).split(), "parameters": observe.parameters_of(net), "nodes": nodes, "shapes": shapes}
    return {part: observe.checksum(value) for part, value in parts.items()}


def prediction(mx, name):
    build, side = SMALL[name]
    with mx.name.NameManager():
        net = build(mx.gluon.model_zoo.vision)
    image = mx.nd.array(observe.normal("image", (1, 3, side, side)))
    net.initialize("zeros")
    net(image)
    observe.seed_weights(mx, net)
    return {"first scores": net(image).asnumpy().ravel()[:64]}


def observations(mx):
    return {name: (structure(mx, name), {}) for name in NAMES} | {
        f"small {name}": ({}, prediction(mx, name)) for name in SMALL
    }
