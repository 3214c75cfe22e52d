import logging

from pipectl import call


def twice_squared(number):
    # Each call is a task with its own checkpoint, and `yield` gives back a future of its value.
    squared = yield call(square, number)
    fourth_power = yield call(square, squared)
    yield call(announce, fourth_power)
    return fourth_power


def square(number):
    return number * number


def announce(number):
    logging.info("the value is %s", number)
