"""What a release has offered keeps working. Lines are added to fixtures/released.txt, and never taken out."""

from support import surface


def test_every_released_name_flag_column_and_route_is_still_there():
    released = surface.released()
    assert "runcard passed --commit" in released
    assert released - surface.offered() == set()
