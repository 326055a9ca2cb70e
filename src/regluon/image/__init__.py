"""Reading, changing and batching images, which are arrays of shape (height, width, channels). Also `mx.img`."""

from ._files import imdecode, imread
from ._geometry import imresize
