"""Archives, as bytes."""

import io
import tarfile
import zipfile


def tar(members, mode="w:gz"):
    """A member is its bytes, or a dict of the fields of a header without any."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, dict):
                archive.addfile(_with(entry, content))
            else:
                archive.addfile(_with(entry, {"size": len(content)}), io.BytesIO(content))
    return buffer.getvalue()


def _with(entry, fields):
    for field, value in fields.items():
        setattr(entry, field, value)
    return entry


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return buffer.getvalue()
