"""List and download the files of a repository on Hugging Face."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import httpx2
from huggingface_hub import HfApi, RepoFile, errors

from ._errors import LocalModelError
from ._progress import bar


def file_sizes(repository: str, revision: str | None = None) -> dict[str, int]:
    with _explained(repository, f"Could not reach Hugging Face to download {repository}"):
        HfApi().model_info(repository)  # with no network this fails at once, and a listing retries
        entries = HfApi().list_repo_tree(repository, revision=revision, recursive=True)
        return {entry.path: entry.size for entry in entries if isinstance(entry, RepoFile)}


def download(
    repository: str, names: Iterable[str], folder: Path, revision: str | None = None
) -> None:
    with _explained(repository, f"The download of {repository} was cut off"):
        for name in names:
            HfApi().hf_hub_download(
                repository, name, revision=revision, local_dir=folder, tqdm_class=cast(Any, bar)
            )


@contextmanager
def _explained(repository: str, failure: str) -> Iterator[None]:
    try:
        yield
    except errors.GatedRepoError as error:
        raise LocalModelError(
            f"{repository} is gated: accept its terms on Hugging Face, and set HF_TOKEN."
        ) from error
    except errors.RepositoryNotFoundError as error:
        raise LocalModelError(
            f"{repository} is neither a file here nor a public repository on Hugging Face."
        ) from error
    except errors.HfHubHTTPError as error:
        raise LocalModelError(
            f"Hugging Face did not serve {repository}: HTTP {error.response.status_code}."
        ) from error
    except errors.OfflineModeIsEnabled as error:
        raise LocalModelError(
            f"{repository} must be downloaded once, and HF_HUB_OFFLINE forbids that."
        ) from error
    except (httpx2.HTTPError, OSError, RuntimeError) as error:  # the last from Xet storage
        if isinstance(error, OSError) and error.errno:  # the disk's fault, not the network's
            raise
        cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        raise LocalModelError(f"{failure} ({cause}): check the network, and try again.") from error
