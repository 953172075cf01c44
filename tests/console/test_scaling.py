async def test_plots_go_through_the_parameters_and_save_a_picture(console, user):
    user.define("""
        [tests.t]
        matrix = { threads = [4, 1, 2], block = ["2G", "1k"] }
        command = "echo rate $((threads * 9 + 1))"
        metrics.rate = { pattern = 'rate (\\d+)', unit = "MB/s", better = "higher" }
    """)
    user("run", "t")
    async with console("plots") as hands:
        await hands.see("rate (MB/s)")
        await hands.press("X")
        await hands.see("rate, by block")
        assert hands.app.pane.view.chart.names == ("1k", "2G")
        await hands.press("X")
        await hands.see("at threads=4: 37 MB/s (92% of ideal)")
        await hands.press("W")
        await hands.see("Save the plot as")
        await hands.press("ctrl+u", *"a.svg", "enter")
        await hands.notice("Saved")
        assert "rate, by threads" in (user.home / "a.svg").read_text()
        await hands.press("I", "I")
        await hands.until(lambda: hands.app.pane.view.chart.ideals[0][2] == 10)
        await hands.press("X")
        await hands.until(lambda: not hands.app.pane.view.chart.axis)
