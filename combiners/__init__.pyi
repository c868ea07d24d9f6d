from . import rules as rules
from .profile import Profile as Profile
from .rules.base import Rule as Rule
from .rules.base import rule as rule
from .rules.fitted import FittedRule as FittedRule
