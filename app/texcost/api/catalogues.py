"""Routes that list what can be chosen."""

from texcost.api.routing import Paged, needs, new_router
from texcost.service import catalogue
from texcost.service.replies import DescriptorEntry, Entry
from texcost.service.vocabulary import Page

router = new_router("catalogues")


@router.get("/descriptors", openapi_extra=needs("predict"))
def list_descriptors(paging: Paged) -> Page[DescriptorEntry]:
    return catalogue.descriptors().part(paging)


@router.get("/methods", openapi_extra=needs("predict"))
def list_methods(paging: Paged) -> Page[Entry]:
    return catalogue.methods().part(paging)
