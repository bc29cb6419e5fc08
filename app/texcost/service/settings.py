"""Every setting. Each field is read from the environment variable `TEXCOST_<FIELD>`."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from texcost.errors import InvalidInput
from texcost.imaging.limits import ImagingLimits


def _cores() -> int:
    """As many as the container's CPU quota allows."""
    from joblib import cpu_count

    return int(cpu_count())


class Settings(BaseSettings, ImagingLimits):
    model_config = SettingsConfigDict(env_prefix="TEXCOST_", env_ignore_empty=True)

    data_dir: Path = Path("texcost-data")
    database_url: SecretStr | None = None
    blob_url: str | None = None
    api_key: SecretStr | None = None

    cores: PositiveInt = Field(default_factory=_cores)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    cached_models: PositiveInt = 8
    job_history_days: PositiveFloat = 30
    keep_deleted_seconds: NonNegativeFloat = 0
    shutdown_seconds: PositiveInt = 5
    worker_silence_seconds: PositiveFloat = 15
    upload_silence_seconds: PositiveFloat = 30

    # With these two, a server on two cores stays within 2 GiB, and takes a colour photo of 50 megapixels.
    max_image_bytes: PositiveInt = 850 << 20
    max_bytes_in_flight: PositiveInt = 850 << 20
    max_body_bytes: PositiveInt = 8 << 30
    max_json_bytes: PositiveInt = 16 << 20
    max_parts: PositiveInt = 20_000
    max_model_bytes: PositiveInt = 2 << 30
    max_classes: PositiveInt = 1000
    max_feature_values: PositiveInt = 2_000_000_000
    max_reply_values: PositiveInt = 2_000_000
    max_map_values: PositiveInt = 20_000_000
    max_comparison_cells: PositiveInt = 5000
    max_queued_jobs: PositiveInt = 1000
    max_job_seconds: PositiveFloat = 24 * 3600
    max_request_seconds: PositiveFloat = 600
    max_waiting_requests: PositiveInt = 256

    @property
    def key_file(self) -> Path:
        return self.data_dir / "api-key"

    @property
    def spool(self) -> Path:
        return self.data_dir.absolute() / "spool"

    @property
    def database(self) -> str:
        default = f"sqlite:///{self.data_dir.absolute() / 'texcost.db'}"
        return self.database_url.get_secret_value() if self.database_url else default

    @property
    def blobs(self) -> str:
        return self.blob_url or str(self.data_dir.absolute() / "blobs")


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (f"TEXCOST_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors())
        raise InvalidInput(" ".join(faults)) from None
