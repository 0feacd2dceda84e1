"""Whether a search may take the rows as independent, by the same rule as the tests."""

from dataclasses import replace

import numpy as np

from covaria.basics import FloatArray, InputError, slices
from covaria.checks import check_choice
from covaria.data.timeline import Timeline
from covaria.data.usable import BATCH_CELLS
from covaria.measures.distance import DistanceCorrelation
from covaria.measures.shared.regression import output_columns
from covaria.messages import Message, Option
from covaria.search.units import Units
from covaria.tasks.batches import Batch, CheckedBlock
from covaria.tasks.question import Question
from covaria.tasks.significance.choice import IsSerial
from covaria.tasks.significance.memory import Series, find_series, is_time, timeline_of
from covaria.tasks.significance.nulls import Null
from covaria.tasks.significance.serial import Serial

LEAST_SUBJECTS = 4
_LEAST_TIMES = 20
_FIRST_LOOK = 8
"""In a series, one of the first few columns usually settles it."""
_NEVER_TURNS = -9.0
"""The wandering of a smooth curve, such as a function of a sorted input."""
_WIDEST = 16
"""The margin around a stretch is at most the series over this."""


def check_serial(serial: IsSerial) -> IsSerial:
    check_choice("serial", serial, (True, False, "auto"))
    return serial if serial == "auto" else bool(serial)


def _units_of(question: Question, timeline: Timeline | None) -> Units:
    """Of its subjects, and of a series with these times."""
    n, subjects = question.rows.n, question.rows.subjects
    if subjects is not None:
        subjects = np.unique(subjects, return_inverse=True)[1]
        if question.rows.timeline is not None:
            timeline = replace(question.rows.timeline, segments=subjects)
    if timeline is None:
        return Units(n, subjects)
    has_times = len(np.unique(timeline.ticks)) >= _LEAST_TIMES or subjects is not None
    ticks = timeline.ticks if has_times else np.argsort(timeline.order)
    return Units(n, subjects, ticks, timeline.order)


def units_under(null: Null, question: Question) -> tuple[Units, list[str]]:
    """For a question whose null is chosen: its units, and a note if the rows are a series."""
    if isinstance(null, Serial) and null.rows.timeline is not None:
        series, timeline = null.series, null.rows.timeline
        if _holds_for_an_input(series, question, timeline, smooths=False):
            return _units_of(question, timeline), [
                _noted(series, "the evidence for each step allows for its memory")
            ]
    return _units_of(question, None), []


def _noted(series: Series, consequence: str) -> str:
    note = f"The rows were taken for a series, {series.reason}, so {consequence}."
    way_out = Message(note, " If the rows are independent, pass ", Option("serial", False), ".")
    return note if series.is_forced else way_out


def find_units(question: Question, serial: IsSerial, smooths: bool) -> tuple[Units, list[str]]:
    """For a question with a complete target: its units, and the notes that say what was assumed.

    A task that `smooths` takes a curve along a sorted input, or along time itself, as it comes.
    """
    if question.rows.subjects is not None:
        units = _units_of(question, None)
        if (count := len(np.unique(question.rows.subjects))) < LEAST_SUBJECTS:
            raise InputError(
                Option("clusters", ...),
                f" must name at least {LEAST_SUBJECTS} subjects, so that some can be held out, "
                f"not {count}",
            )
        return units, [f"Each of the {count:,} subjects was predicted from other subjects only."]
    if serial is False:
        return Units(question.rows.n), []
    series, notes = find_series(question, Null(question.rows), serial is True, question.y)
    timeline = timeline_of(question, serial is True)
    if series is None or not _holds_for_an_input(series, question, timeline, smooths):
        return Units(question.rows.n), [] if smooths else notes
    units = _units_of(question, timeline)
    memory = len(autocorrelations(output_columns(question.y)[timeline.order]))
    assert units.ticks is not None
    steps = np.diff(np.unique(units.ticks)).astype(float)
    window = int(np.median(steps) * min(2 * memory, len(steps) // _WIDEST))
    return replace(units, window=window), [
        _noted(series, "each stretch of time was predicted from other stretches only")
    ]


def _holds_for_an_input(
    series: Series, question: Question, timeline: Timeline, smooths: bool
) -> bool:
    """If no input has memory, a row's neighbours are no nearer in time than any others."""
    null, measure, source = Null(question.rows), DistanceCorrelation(), question.candidates
    target = Batch(measure, np.zeros(1, np.int64), question.y, True, is_target=True)
    theirs, width = series.signs(target, null, timeline), len(source.names)
    first = min(_FIRST_LOOK, width)
    for piece in [slice(first), *slices(width, BATCH_CELLS // source.n_rows)][
        : 1 if first == width else None
    ]:
        block = source.read(np.arange(width)[piece]).in_small_parts(BATCH_CELLS // 8)
        for batch in CheckedBlock(block, measure, 4).batches:
            signs = series.signs(batch, null, timeline, width)
            holds = series.holds_for(signs, theirs)[:, 0]
            if smooths and holds.any() and timeline.origin is None and not series.is_forced:
                own = replace(series, is_certain=False).signs(batch, null, timeline, width)
                holds &= own.wandering > _NEVER_TURNS
            for index in np.flatnonzero(holds).tolist():
                is_axis = smooths and is_time(batch.variables.select([index]), timeline)
                if series.is_forced or not is_axis:
                    return True
    return False


def autocorrelations(y: FloatArray) -> FloatArray:
    """Of centred (rows, outputs) values: from lag 1, for as long as they stay above 1 / e."""
    spectrum = np.abs(np.fft.rfft(y, 2 * len(y), axis=0)) ** 2
    covariances = np.fft.irfft(spectrum.sum(axis=1))[: len(y)]
    correlations = covariances[1:] / covariances[0]
    return correlations[: np.argmax(correlations < np.exp(-1))]
