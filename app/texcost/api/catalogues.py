"""Routes that list what can be chosen."""

from texcost.api.routing import needs, new_router
from texcost.service import catalogue
from texcost.service.replies import DescriptorEntry, Entry
from texcost.service.vocabulary import Page

router = new_router("catalogues")


@router.get("/descriptors", openapi_extra=needs("predict"))
def list_descriptors() -> Page[DescriptorEntry]:
    return catalogue.descriptors()


@router.get("/methods", openapi_extra=needs("predict"))
def list_methods() -> Page[Entry]:
    return catalogue.methods()
