"""Records what MXNet 1.9.1 answers for the cases in `block_cases.py`, `training_cases.py` and `zoo_cases.py`.

Run it with a Python that has MXNet:

python tests/gluon/record_blocks.py [FAMILY ...]

For the family `contrib`, set MXNET_MKLDNN_ENABLED=0, or MXNet fails.
"""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    import mxnet

    from gluon import observe, training_cases, zoo_cases
    from gluon.block_cases import FAMILIES

    whole_networks = {"training": training_cases, "zoo": zoo_cases}
    for family in sys.argv[1:] or [*FAMILIES, *whole_networks]:
        if family in whole_networks:
            observe.save(family, whole_networks[family].observations(mxnet))
        else:
            observe.save(family, {name: observe.observe(mxnet, case) for name, case in FAMILIES[family].items()})
