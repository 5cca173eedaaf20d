"""Downloading from and uploading to the Hugging Face Hub."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, HfApi, errors, hf_hub_download

from crdcgan.weights.errors import ModelError


class HubFiles:
    """Fetches a repository's files one by one, all from the commit that the first came from."""

    def __init__(self, repository: str, revision: str | None = None, **options: Any) -> None:
        self.repository, self.revision, self.options = repository, revision, options

    def __call__(self, name: str) -> Path:
        try:
            path = Path(hf_hub_download(self.repository, name, revision=self.revision, **self.options))
        except errors.RemoteEntryNotFoundError:
            raise FileNotFoundError(name) from None
        except errors.LocalEntryNotFoundError:
            cause = "downloads are off" if self.options.get("local_files_only") else "the Hub cannot be reached"
            raise ModelError(f"{self.repository} is not a folder, its {name} is not cached, and {cause}.") from None
        except errors.RevisionNotFoundError:
            raise ModelError(f'{self.repository} has no revision "{self.revision}".') from None
        except errors.RepositoryNotFoundError:
            raise ModelError(
                f"{self.repository} is neither a folder nor a Hub repository that you may read. "
                "Check the name; a private or gated one needs a token."
            ) from None
        self.revision = path.parent.name  # the cache keeps files in snapshots/<commit>/
        return path


def push(files: Mapping[str, bytes], repository: str, private: bool, token: str | bool | None) -> str:
    """Uploads in one commit, so that no revision holds half a model, and returns the commit's address."""
    api, additions = HfApi(token=token), [CommitOperationAdd(name, data) for name, data in files.items()]
    try:
        repository = api.create_repo(repository, private=private, exist_ok=True).repo_id
        return api.create_commit(repository, additions, commit_message="Upload a crdcgan model").commit_url
    except errors.HTTPError as error:  # the HTTP library's own, which covers a lost connection too
        raise OSError(f"Cannot push to {repository}; check the connection and `hf auth login`. {error}") from error
