"""Making a clean page look scanned: paper, rotation, blur and noise."""

from dataclasses import dataclass

import cv2
import numpy as np

PAPER_KINDS = ("shadowed", "creased", "aged")


@dataclass(frozen=True)
class Wear:
    """What happens to every page of one set. `paper` is "white", one of PAPER_KINDS, or the path of an image."""

    paper: str = "white"
    blur: float = 0.0
    rotation: float = 0.0
    salt_and_pepper: float = 0.0
    poisson: float = 0.0


def wear_page(page: np.ndarray, wear: Wear, paper: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """A worn copy of a grey page. `paper` holds the pixels of the user's background, if there is one."""
    height, width = page.shape
    if paper is None and wear.paper in PAPER_KINDS:
        paper = _generate_paper(wear.paper, height // 4, width // 4, rng)
    if paper is not None:
        page = cv2.multiply(page, cv2.resize(paper, (width, height)), scale=1 / 255)
    if wear.rotation:
        degrees = rng.uniform(-wear.rotation, wear.rotation)
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
        # The canvas grows, so that no corner of the text is cut off whatever the angle.
        turned_size = np.abs(turn[:, :2]) @ (width, height)
        turn[:, 2] += (turned_size - (width, height)) / 2
        page = cv2.warpAffine(page, turn, turned_size.astype(int).tolist(), flags=cv2.INTER_CUBIC, borderValue=(255,))
    if wear.blur:
        page = cv2.GaussianBlur(page, (0, 0), wear.blur)
    if wear.poisson:
        photons_per_level = 1 / wear.poisson**2 / 255
        page = (rng.poisson(page * photons_per_level) / photons_per_level).clip(0, 255).astype(np.uint8)
    if wear.salt_and_pepper:
        page = page.copy()
        hit = rng.choice(page.size, round(page.size * wear.salt_and_pepper), replace=False)
        page.flat[hit] = rng.integers(0, 2, len(hit)) * 255
    return page


def _generate_paper(kind: str, height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    def clouds(cells: int) -> np.ndarray:
        return cv2.resize(rng.standard_normal((cells, cells)), (width, height), interpolation=cv2.INTER_CUBIC)

    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]  # type: ignore[misc]
    light = 0.96 + 0.015 * clouds(4) + 0.006 * rng.standard_normal((height, width))
    if kind == "shadowed":
        light -= 0.35 * np.exp(-14 * np.abs(x - rng.integers(2))) + 0.1 * clouds(3).clip(0, None)
        light[y > 0.988 + rng.uniform(-0.006, 0.006) * x] = 0.1
    elif kind == "creased":
        for angle in rng.uniform(0, np.pi, 9):
            across = (x - rng.random()) * np.cos(angle) + (y - rng.random()) * np.sin(angle)
            fold = np.sign(across) * np.exp(-18 * np.abs(across)) - np.exp(-500 * np.abs(across))
            light += rng.uniform(0.02, 0.06) * fold
    else:
        rim = np.minimum(np.minimum(x, 1 - x), np.minimum(y, 1 - y))
        light -= 0.1 + 0.15 * np.exp(-25 * rim) + 0.12 * (clouds(14) - 1.2).clip(0, 1)
    return (light.clip(0, 1) * 255).astype(np.uint8)
