"""The two ways in which an analysis says no."""

from soilresponse.reasons import Reason, sentences


class InputError(ValueError):
    """Input or options that cannot be used. The message names the place and the way out."""


class SiteDeclined(Exception):
    """One site cannot be analysed. It keeps these reasons, and the other sites go on."""

    def __init__(self, *reasons: Reason) -> None:
        super().__init__(*reasons)
        self.reasons = reasons

    def __str__(self) -> str:
        return sentences(self.reasons)
