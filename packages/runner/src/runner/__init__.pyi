from .errors import UserError as UserError
from .prediction.counts import count_events as count_events
from .prediction.recognizer import Recognizer as Recognizer
from .prediction.repeats import find_repeats as find_repeats
from .prediction.search import search as search
from .prediction.timeline import timeline as timeline

__version__: str
