import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from erbench import configs

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")
