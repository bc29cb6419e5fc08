"""The groups that DICOM files get from their PatientID."""

import re


def patient_group(patient_hash: str) -> str:
    return f"dicom-{patient_hash}"


def is_patient_group(group: str | None) -> bool:
    return group is not None and re.fullmatch(r"dicom-[0-9a-f]{16}", group) is not None
