"""Fetching the lesson model, once, into Hugging Face's cache."""

from pathlib import Path
from typing import Any

from tqdm import tqdm

from qlab.errors import QlabError
from qlab.models.stored import printable
from qlab.models.waiting import status_line

REPOSITORY = "distilbert/distilgpt2"
REVISION = "2290a62682d06624634c1f46a6ad5be0f47f38aa"
FILES = ("config.json", "tokenizer.json", "model.safetensors")
NOTICE = "Downloading distilgpt2 (354 MB), once"


def _cached_folder() -> Path | None:
    from huggingface_hub import constants

    folder = Path(constants.HF_HUB_CACHE, f"models--{REPOSITORY.replace('/', '--')}", "snapshots", REVISION)
    return folder if all((folder / name).is_file() for name in FILES) else None


def is_downloaded() -> bool:
    """Whether the lesson model is in the cache. This never uses the network."""
    return _cached_folder() is not None


def download() -> Path:
    """The lesson model's folder. The network is used only if a file is missing from the cache."""
    if folder := _cached_folder():
        return folder
    from huggingface_hub import hf_hub_download

    with status_line() as line:
        print(NOTICE, file=line, flush=True)

        class Bar(tqdm):  # type: ignore[type-arg]
            def __init__(self, **options: Any) -> None:
                options.update(desc=NOTICE, file=line, leave=False)
                super().__init__(**options)

        try:
            paths = [hf_hub_download(REPOSITORY, name, revision=REVISION, tqdm_class=Bar) for name in FILES]
        except Exception as error:  # the hub client, its HTTP library and the disk each have their own kinds
            cause = getattr(error, "strerror", None) or type(error.__cause__ or error).__name__
            raise QlabError(
                f"Cannot download distilgpt2 from Hugging Face ({printable(cause)}). It needs the network "
                f"once, and 354 MB of disk. Try again when online, or copy {', '.join(FILES)} from another "
                "computer into a folder and call qlab.load_model(folder)."
            ) from None
    return Path(paths[0]).parent
