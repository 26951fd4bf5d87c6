from pathlib import Path

import soilresponse as sr


def test_the_api_page_names_them_all():
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
    assert not [name for name in sr.__all__ if f"sr.{name}" not in page]
