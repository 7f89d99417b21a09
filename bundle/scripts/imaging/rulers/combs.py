# mypy: ignore-errors
"""Find a ruler in a photo and give the pixels between neighbouring ticks, or abstain.

Windowed FFTs propose periodic patches; each is straightened and its ticks are followed
one by one. A comb counts as a ruler only if every fifth tick is longer than the others,
which rules out cloth, hair, JPEG blocks, harmonics, every-5th-tick combs and inches.
"""

import cv2
import numpy as np

TILE = 32  # side of an FFT window
STEP = 8  # samples per tick in a straightened strip
MIN_TICKS = 12
MIN_DEPTH = 20  # grey levels between a tick and its ground


def periodic_patches(grey, keep=8):
    """Yield (centre, vector from one tick to the next) for the most periodic windows."""
    grey = np.pad(grey, TILE // 4, "edge")  # rulers are often cut by the frame
    tiles = np.lib.stride_tricks.sliding_window_view(grey, (TILE, TILE))[:: TILE // 2, :: TILE // 2]
    columns, tiles = tiles.shape[1], tiles.reshape(-1, TILE, TILE)
    window = np.outer(*[np.hanning(TILE + 2)[1:-1]] * 2).astype(np.float32)
    power = np.abs(np.fft.rfft2((tiles - tiles.mean((1, 2), keepdims=True)) * window)) ** 2
    ky, kx = np.mgrid[-10:11, 0:11].reshape(2, -1)
    band = (np.hypot(kx, ky) >= 3.6) & (np.hypot(kx, ky) <= 9.5)
    ky, kx = ky[band], kx[band]
    # An edge or a hair makes a ridge through the origin; ticks make a peak on that line.
    floor = power[:, ky, kx].mean(1, keepdims=True) + 200
    for shift in (-2, 2):
        factor = 1 + shift / np.hypot(kx, ky)
        floor = floor + power[:, np.rint(ky * factor).astype(int), np.rint(kx * factor).astype(int)]
    score = power[:, ky, kx] / floor
    for i in np.argsort(-score.max(1))[:keep]:
        j = score[i].argmax()
        if score[i, j] > 4:
            ys, xs = np.mgrid[ky[j] - 1 : ky[j] + 2, kx[j] - 1 : kx[j] + 2]
            weight = power[i, np.where(xs < 0, -ys, ys), np.abs(xs)]
            k = np.array([(xs * weight).sum(), (ys * weight).sum()]) / weight.sum()
            yield (np.array([i % columns, i // columns]) + 0.5) * TILE / 2, k * TILE / (k @ k)


def straighten(grey, centre, tick, along, across):
    """Sample `along` ticks each way along the ruler and `across` ticks each way across it."""
    axes = np.array([[tick[0], -tick[1]], [tick[1], tick[0]]]) / STEP
    matrix = np.c_[axes, centre - axes @ (along * STEP, across * STEP)]
    size = (2 * along * STEP + 1, 2 * across * STEP + 1)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(grey, matrix, size, flags=flags, borderValue=float("nan"))


def align(grey, centre, tick, along):
    """Move and turn the line until it runs through as many ticks as it can."""
    strip = straighten(grey, centre, tick, along, 7)
    detail = np.nan_to_num(strip - cv2.GaussianBlur(strip, (2 * STEP + 1, 1), STEP / 2))
    phase = np.arange(strip.shape[1], dtype=np.float32) * (2 * np.pi / STEP)
    box = (4 * STEP, 3)
    wave = sum(cv2.blur(detail * f(phase), box) ** 2 for f in (np.cos, np.sin))
    purity = (2 * wave / (cv2.blur(detail**2, box) + 2))[:, ::STEP]
    gain = np.pad(np.maximum(purity - 0.3, 0) * wave[:, ::STEP] ** 0.25, ((1, 1), (0, 0)))
    gain = cv2.blur(gain, (1, 5))
    slope, offset = np.meshgrid(np.linspace(-0.2, 0.2, 81), np.arange(-2 * STEP, 2 * STEP + 1))
    x = np.arange(-along, along + 1)
    rows = np.rint(7 * STEP + 1 + offset[..., None] + slope[..., None] * x * STEP).astype(int)
    best = gain[rows.clip(0, len(gain) - 1), x + along].sum(-1).argmax()
    normal = np.array([-tick[1], tick[0]])
    return centre + normal * offset.flat[best] / STEP, tick + normal * slope.flat[best]


def follow(profile):
    """Return (tick numbers, positions, depth) of the longest even run of peaks."""
    a, b, c = profile[:-2], profile[1:-1], profile[2:]
    at = np.flatnonzero((b > a) & (b >= c) & (b > 1.5))
    height, where = b[at], at + 1 + 0.5 * (a - c)[at] / (a - 2 * b + c)[at]
    best = [], [], 0
    for seed in np.argsort(np.abs(where - len(profile) / 2))[:4]:
        found, pitch = {0: seed}, STEP
        for way in (1, -1):
            last, n = 0, way
            while abs(n - last) <= 4:
                depth = np.median(height[list(found.values())])
                miss = np.abs(where - where[found[last]] - (n - last) * pitch)
                i = miss.argmin()
                if miss[i] < 0.2 * STEP and 0.35 * depth < height[i] < 3 * depth:
                    found[n], last = i, n
                    low, high = min(found), max(found)
                    if high - low > 2:
                        pitch = (where[found[high]] - where[found[low]]) / (high - low)
                n += way
        if len(found) > len(best[0]):
            numbers = np.array(sorted(found))
            best = numbers, where[[found[n] for n in numbers]], depth
    return best


def fifths(ridges, numbers, where, depth):
    """How clearly some row of the strip crosses every fifth tick and no other (0 to 1)."""
    skew = np.linspace(-0.1, 0.1, 11)[:, None, None] * (where - where.mean())
    rows = np.rint(np.arange(len(ridges))[:, None] + skew).astype(int).clip(0, len(ridges) - 1)
    ink = (cv2.dilate(ridges, np.ones((1, 3)))[rows, np.rint(where).astype(int)] / depth).clip(0, 1)
    longs = [long for k in range(5) if (long := numbers % 5 == k).sum() >= 2]
    gaps = [np.quantile(ink[..., m], 0.25, 2) - np.quantile(ink[..., ~m], 0.9, 2) for m in longs]
    return float(max(cv2.blur(gap, (3, 1)).max() for gap in gaps))


def measure(grey, centre, tick):
    """Yield the comb of dark ticks, and that of light ticks, near a periodic patch."""
    along = int(min(105, max(grey.shape) / np.hypot(*tick)))
    centre, tick = align(grey, centre, tick, along)
    strip = cv2.GaussianBlur(straighten(grey, centre, tick, along, 5), (5, 3), 0.8)
    left, right = np.roll(strip, STEP // 2, 1), np.roll(strip, -STEP // 2, 1)
    for ridges in (np.minimum(left, right) - strip, strip - np.maximum(left, right)):
        ridges = np.nan_to_num(ridges)
        numbers, where, depth = follow(ridges[5 * STEP - 1 : 5 * STEP + 2].mean(0))
        if len(numbers) < MIN_TICKS or len(numbers) < 0.75 * np.ptp(numbers):
            continue
        jitter = np.std(where - np.polyval(np.polyfit(numbers, where, 2), numbers)) / STEP
        if depth >= MIN_DEPTH and jitter < 0.012 * len(numbers) ** 0.5:
            ends = np.polyval(np.polyfit(numbers, where, 1), numbers[[0, -1]]) / STEP - along
            yield {
                "tick_px": float(np.ptp(ends) * np.hypot(*tick) / np.ptp(numbers)),
                "ends": centre + ends[:, None] * tick,
                "ticks": centre + (where[:, None] / STEP - along) * tick,
                "intervals": int(np.ptp(numbers)),
                "fifths": fifths(ridges, numbers, where, depth),
            }


def find_ticks(rgb, min_fifths=0.3):
    """Return the longest comb that looks like a metric ruler, or None to abstain."""
    levels = [cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)]
    while min(levels[-1].shape) >= 4 * TILE:
        levels.append(cv2.pyrDown(levels[-1]))
    combs = []
    for n, level in enumerate(levels):
        if max(level.shape) <= 2200 and min(level.shape) >= TILE:
            for centre, tick in periodic_patches(level):
                combs += measure(levels[0], centre * 2**n, tick * 2**n)
    rulers = [comb for comb in combs if comb["fifths"] >= min_fifths]
    best = max(rulers, key=lambda comb: comb["intervals"], default=None)
    agree = all(abs(comb["tick_px"] / best["tick_px"] - 1) < 0.1 for comb in rulers)
    return best if agree else None
