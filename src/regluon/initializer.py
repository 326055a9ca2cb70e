"""Ways to give parameters their first values."""


class InitDesc(str):
    def __new__(cls, name, attrs=None, global_init=None):
        self = super().__new__(cls, name)
        self.attrs, self.global_init = attrs or {}, global_init
        return self


class Initializer:
    def __call__(self, desc, arr):
        desc.attrs["__init__"]._init_weight(desc, arr)


class Uniform(Initializer):
    def _init_weight(self, name, arr):
        arr._F.random.uniform(-0.07, 0.07, out=arr)


def create(name):
    raise NotImplementedError
