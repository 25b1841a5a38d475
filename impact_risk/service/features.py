"""Each feature's routes, in the order of the OpenAPI document."""

from impact_risk.service.batch import routes as batch
from impact_risk.service.cds_hooks import routes as cds_hooks
from impact_risk.service.effects import routes as effects
from impact_risk.service.fhir import routes as fhir
from impact_risk.service.models import routes as models
from impact_risk.service.page import routes as page
from impact_risk.service.predictions import routes as predictions

ROUTERS = tuple(feature.router for feature in (predictions, batch, fhir, cds_hooks, models, effects, page))
