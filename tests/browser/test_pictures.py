"""Arrays as lines and images."""

import math
import struct

import pytest

from browsing import runs

BLACK, WHITE, MAGENTA = (0, 0, 0), (255, 255, 255), (255, 0, 255)


def put(bus, type_, format_, numbers):
    data = struct.pack(f"{len(numbers)}{format_}", *numbers)
    bus.run("put", "k", "-", "--raw", "--type", type_, stdin=data)


@pytest.mark.firefox
def test_a_white_image_is_white_and_only_an_open_one_is_watched(bus, site, page):
    put(bus, "u8[48][64]", "B", [255] * 48 * 64)
    page.open(site)
    page.shows("#rows", "255")
    assert bus.status()["watches"] == 0
    page.click('[title="k"]')
    page.shows("figcaption", "48 × 64, from 255 to 255")
    assert {colour for row in page.pixels() for colour in row} == {WHITE}
    assert bus.status()["watches"] == 1
    put(bus, "u8[48][64]", "B", [100, 101] * 24 * 64)
    page.shows("figcaption", "from 100 to 101")
    assert page.pixels()[0][:2] == [(100,) * 3, (101,) * 3]
    page.click(".scale button")
    page.shows(".scale", "100101")
    assert page.pixels()[0][:2] == [BLACK, WHITE]


@pytest.mark.firefox
def test_a_shrunk_map_keeps_every_wall_and_tells_unknown_from_free(bus, site, page):
    row = [100 if x % 100 == 37 else 0 for x in range(2000)]
    put(bus, "i8[300][2000]", "b", row * 200 + [-1] * 2000 * 100)
    page.open(site, key="k")
    page.shows("figcaption", "from -1 to 100, shrunk to extremes")
    pixels = page.pixels()
    assert len(runs(colour == WHITE for colour in pixels[0])) == 20
    assert pixels[0][0] == BLACK
    assert pixels[-1][0][2] > 150
    assert len(pixels[0]) <= page.find(".image").size["width"]
    page.photograph("map")


def test_one_bright_float_is_clipped_and_nan_has_a_colour(bus, site, page):
    numbers = [part for y in range(32) for x in range(32) for part in (x / 31, y / 31, 0.5)]
    numbers[0], numbers[3] = 1.02, math.nan
    put(bus, "f32[32][32][3]", "f", numbers)
    page.open(site, key="k")
    page.shows("figcaption", "from 0.0 to 1.02, clipped to the scale")
    pixels = page.pixels()
    assert (pixels[0][:2], pixels[31][31]) == ([(255, 0, 128), MAGENTA], (255, 255, 128))
    page.point(".image", 3, 3)
    page.shows(".readout", "[0][0] 1.02, 0.0, 0.5")
    page.photograph("colour")


def test_the_scale_of_a_grey_image_stays_when_a_frame_is_darker(bus, site, page):
    depth = [math.nan if x == y else x + y for y in range(16) for x in range(16)]
    put(bus, "f32[16][16]", "f", depth)
    page.open(site, key="k")
    page.shows(".scale", "0.029.0NaN")
    assert (page.pixels()[0][0], page.pixels()[15][14]) == (MAGENTA, WHITE)
    page.photograph("grey")
    put(bus, "f32[16][16]", "f", [14.5] * 256)
    page.shows("figcaption", "from 14.5 to 14.5")
    assert page.pixels()[0][0] == (128,) * 3


@pytest.mark.parametrize("type_, name", [("f32[][3]", "[·][2]"), ("{x:f32,y:f32,z:f32}[]", "z")])
def test_a_list_of_points_is_a_line_for_each_coordinate(bus, site, page, type_, name):
    put(bus, type_, "f", [part for n in range(500) for part in (n / 100, math.sin(n / 20), -2)])
    page.open(site, key="k")
    page.shows("figcaption", f"{name} from -2.0 to -2.0")
    ink = [column for column in page.ink("figure canvas") if column]
    assert len(ink) > 500
    assert ink[0][0] > ink[-1][0] + 80
    page.photograph("points")


def test_a_long_line_keeps_a_spike_and_arrays_in_json_are_drawn(bus, site, page):
    put(bus, "f32[]", "f", [9.9 if n == 54321 else 0 for n in range(100_000)])
    page.open(site, key="k")
    page.shows("figcaption", "100000, from 0.0 to 9.9")
    assert len(runs(each and each[1] - each[0] > 100 for each in page.ink("figure canvas"))) == 1
    page.photograph("line")
    bus.load({"key": "heat", "value": {"cells": [[x * y for x in range(8)] for y in range(8)]}})
    page.open(site, key="heat")
    page.shows("figcaption", "cells 8 × 8, from 0 to 49")
    assert (page.pixels()[0][0], page.pixels()[7][7]) == (BLACK, WHITE)


def test_a_lone_return_between_infinities_is_a_dot(bus, site, page):
    put(bus, "f32[]", "f", [{50: 4, 180: 0.3}.get(n, math.inf) for n in range(360)])
    page.open(site, key="k")
    page.shows("figcaption", "from 0.3 to 4.0 and infinite")
    assert len(runs(page.ink("figure canvas"))) == 2
