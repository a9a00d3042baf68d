from streamgauge.report.formatting import format_percent


def test_extreme_fractions_are_not_rounded_to_0_or_100_percent():
    fractions = (0, 0.00004, 0.005, 0.052, 0.25, 0.9996, 1)
    assert [format_percent(fraction) for fraction in fractions] == [
        "0%",
        "0.004%",
        "0.5%",
        "5.2%",
        "25%",
        "99.96%",
        "100%",
    ]
