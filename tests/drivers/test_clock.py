import time

from spadelab.drivers.clock import Clock


def test_fast_time_wakes_threads_one_by_one_in_order():
    clock, woken = Clock(fast=True), []

    def ticker(name, period_s):
        for tick in range(1, 1 + round(6000 / period_s)):
            clock.sleep_until(tick * period_s)
            time.sleep(0.001 * (name == "a"))  # being slow in wall time changes nothing
            woken.append((clock.now_s(), name))

    with clock.participating():
        threads = [clock.start_thread(lambda: ticker("a", 300), "a")]
        threads.append(clock.start_thread(lambda: ticker("b", 200), "b"))
    for thread in threads:
        thread.join()
    ticks = [(t, "a") for t in range(300, 6001, 300)] + [(t, "b") for t in range(200, 6001, 200)]
    assert woken == sorted(ticks)


def test_time_goes_on_from_where_fast_forward_left_it():
    clock = Clock(fast=True)
    clock.sleep(3600)
    clock.set_fast(False)
    began_s = time.perf_counter()
    clock.sleep(0.05)
    assert time.perf_counter() - began_s >= 0.049
    assert 3600.05 <= clock.now_s() < 3700
