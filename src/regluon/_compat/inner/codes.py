"""Of `mxnet.ndarray.ndarray`: the numbers of dtypes, storage types and gradient requests."""

from ..._core.dtypes import FLAG, NUMPY_TYPE

__all__ = ["_DTYPE_MX_TO_NP", "_DTYPE_NP_TO_MX", "_GRAD_REQ_MAP", "_STORAGE_TYPE_ID_TO_STR", "_STORAGE_TYPE_STR_TO_ID"]
__all__ += ["_STORAGE_TYPE_CSR", "_STORAGE_TYPE_DEFAULT", "_STORAGE_TYPE_ROW_SPARSE", "_STORAGE_TYPE_UNDEFINED"]

_DTYPE_MX_TO_NP = {-1: None} | {flag: NUMPY_TYPE[dtype] for dtype, flag in FLAG.items()}
_DTYPE_NP_TO_MX = {dtype: flag for flag, dtype in _DTYPE_MX_TO_NP.items()}
_GRAD_REQ_MAP = {"null": 0, "write": 1, "add": 3}
_STORAGE_TYPE_ID_TO_STR = dict(enumerate(("undefined", "default", "row_sparse", "csr"), -1))
_STORAGE_TYPE_STR_TO_ID = {name: number for number, name in _STORAGE_TYPE_ID_TO_STR.items()}
_STORAGE_TYPE_UNDEFINED, _STORAGE_TYPE_DEFAULT, _STORAGE_TYPE_ROW_SPARSE, _STORAGE_TYPE_CSR = _STORAGE_TYPE_ID_TO_STR
