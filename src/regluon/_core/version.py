"""Version numbers."""

VERSION = "0.2.0"
MXNET_VERSION = "1.9.1"  # the release whose behaviour and file formats regluon follows
