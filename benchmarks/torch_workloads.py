"""The same twelve workloads as a PyTorch user would write them. Each takes an engine name."""

import io
import itertools

import torch
import torch.nn.functional as F
from torch import nn


class Residual(nn.Module):
    def __init__(self, body, shortcut):
        super().__init__()
        self.body, self.shortcut = body, shortcut

    def forward(self, x):
        return self.body(x) + self.shortcut(x)


class Chain(nn.Module):
    def forward(self, x):
        gelu = 0.5 * x * (1 + torch.tanh(0.79788456 * (x + 0.044715 * x * x * x)))
        return gelu * torch.sigmoid(x) + torch.sqrt(x.abs() + 1)


class LanguageModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.out = nn.Embedding(2000, 200), nn.Linear(200, 2000)
        self.lstm = nn.LSTM(200, 200, 2, batch_first=True)

    def forward(self, x):
        return self.out(self.lstm(self.embed(x))[0])


class Mixture(nn.Module):
    def __init__(self):
        super().__init__()
        self.logit, self.log_var = nn.Parameter(torch.zeros(1, 2)), nn.Parameter(torch.zeros(1, 2))
        self.mean = nn.Parameter(torch.randn(1, 2))

    def forward(self, x):
        squared = (x - self.mean).square() / self.log_var.exp()
        joint = -0.5 * squared + (self.logit.log_softmax(-1) - 0.5 * self.log_var)
        top = joint.amax(1, keepdim=True)
        return -(top + (joint - top).exp().sum(1, keepdim=True).log())


def conv(inputs, outputs, kernel, stride=1, groups=1):
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


def head(width, classes):
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes)]


def resnet(depth, classes=1000, thumbnail=False):
    layers = [conv(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    if thumbnail:
        layers = [nn.Conv2d(3, 64, 3, 1, 1, bias=False)]
    width = 64
    for stage, count in enumerate([2, 2, 2, 2] if depth == 18 else [3, 4, 6, 3]):
        inner = 64 << stage
        out = inner if depth == 18 else 4 * inner
        for index in range(count):
            stride = 2 if stage and not index else 1
            body = [conv(width, inner, 3 if depth == 18 else 1, stride), nn.ReLU(), conv(inner, inner, 3)]
            if depth == 50:
                body += [nn.ReLU(), conv(inner, out, 1)]
            shortcut = conv(width, out, 1, stride) if width != out else nn.Identity()
            layers += [Residual(nn.Sequential(*body), shortcut), nn.ReLU()]
            width = out
    return nn.Sequential(*layers, *head(width, classes))


def mobilenet_v2():
    layers, width = [conv(3, 32, 3, 2), nn.ReLU6()], 32
    plan = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    for factor, out, count, first_stride in plan:
        for index in range(count):
            wide, stride = width * factor, 1 if index else first_stride
            body = nn.Sequential(
                conv(width, wide, 1), nn.ReLU6(), conv(wide, wide, 3, stride, wide), nn.ReLU6(), conv(wide, out, 1)
            )
            layers.append(Residual(body, nn.Identity()) if index else body)
            width = out
    return nn.Sequential(*layers, conv(width, 1280, 1), nn.ReLU6(), *head(1280, 1000))


def decoder():
    resize = nn.Upsample((800, 800), mode="bilinear", align_corners=True)
    return nn.Sequential(nn.ReLU(), nn.Conv2d(50, 3, 1), resize, nn.BatchNorm2d(3))


def prelu_cnn():
    return nn.Sequential(
        nn.Conv2d(1, 16, 3),
        nn.ELU(),
        nn.Conv2d(16, 32, 3),
        nn.LeakyReLU(0.25),
        nn.MaxPool2d(2),
        nn.Conv2d(32, 32, 3),
        nn.PReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(800, 128),
        nn.ReLU(),
        nn.Linear(128, 10),
    )


def mlp():
    return nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 10))


def transformer():
    layers = [nn.TransformerEncoderLayer(256, 4, 1024, 0.0, "gelu", batch_first=True, norm_first=True) for _ in "12"]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(128 * 256, 10))


def inference(engine, net, shape):
    net.eval()
    inputs = itertools.cycle([torch.rand(shape) for _ in range(2)])
    if engine == "onnxruntime":
        import onnxruntime

        model = io.BytesIO()
        torch.onnx.export(net, (next(inputs),), model, dynamo=False, input_names=["x"])
        session = onnxruntime.InferenceSession(model.getvalue())
        return lambda: session.run(None, {"x": next(inputs).numpy()})
    if engine == "inductor":
        net = torch.compile(net, options={"freezing": True})
    return torch.no_grad()(lambda: net(next(inputs)).numpy())


def cross_entropy(scores, labels):
    return F.cross_entropy(scores.flatten(0, -2), labels.flatten())


def training(engine, net, x, y, optimizer, loss=cross_entropy):
    if engine == "onnxruntime":
        return None
    weights = list(net.parameters())
    update = torch.optim.SGD(weights, 1e-3, 0.9) if optimizer == "sgd" else torch.optim.Adam(weights, 1e-3)
    net = torch.compile(net) if engine == "inductor" else net

    def step():
        update.zero_grad()
        loss(net(x), y).backward()
        update.step()

    return step


def small_ops(engine):
    a, b = torch.ones(8, 8), torch.ones(8, 8)

    def step():
        x = a
        for _ in range(250):
            x = torch.relu((x + b) * 0.5).reshape((8, 8))
        return x.numpy()

    return step if engine == "torch" else None


def labels(classes, *shape):
    return torch.randint(classes, shape)


WORKLOADS = {
    "resnet50_infer_b1": lambda e: inference(e, resnet(50), (1, 3, 224, 224)),
    "resnet18_infer_b8": lambda e: inference(e, resnet(18), (8, 3, 224, 224)),
    "mobilenetv2_infer_b1": lambda e: inference(e, mobilenet_v2(), (1, 3, 224, 224)),
    "decoder_infer": lambda e: inference(e, decoder(), (5, 50, 400, 400)),
    "resnet18_train_b32": lambda e: training(e, resnet(18, 10, True), torch.rand(32, 3, 32, 32), labels(10, 32), "sgd"),
    "prelu_cnn_train_b64": lambda e: training(e, prelu_cnn(), torch.rand(64, 1, 28, 28), labels(10, 64), "adam"),
    "mlp_train_b64": lambda e: training(e, mlp(), torch.rand(64, 784), labels(10, 64), "adam"),
    "lstm_train_b32": lambda e: training(e, LanguageModel(), labels(2000, 32, 35), labels(2000, 32, 35), "sgd"),
    "transformer_train_b8": lambda e: training(e, transformer(), torch.rand(8, 128, 256), labels(10, 8), "adam"),
    "mixture_train": lambda e: training(e, Mixture(), torch.randn(1000, 1), torch.zeros(1000, 1), "adam", F.l1_loss),
    "elementwise_chain": lambda e: inference(e, Chain(), (2048, 2048)),
    "eager_1000_small_ops": small_ops,
}
