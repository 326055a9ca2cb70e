"""Well-known networks, with the names and layout that their published weights expect."""

from . import model_store, vision
from .vision import get_model
