"""This project's code for sm_80, which a later GPU runs too."""

import programs


def grouped(case):
    yield programs.product(case, target="sm_80")
