"""Comparing on History."""

from tests.support.nights import store_night


async def test_with_no_baseline_a_run_is_held_against_the_previous_and_their_history(console):
    for night in range(12):
        store_night({"steady": 100, "slides": 100 - night / 2})
    store_night({"steady": 97, "slides": 94})
    async with console("history") as hands:
        await hands.see("13 runs")
        await hands.press("=")
        await hands.see("worse: 1, drift: 1")
        assert "100 -> 97 MB/s (-3.0%)" in hands.text and "over 13 runs" in hands.text
