"""The page for a large tree in headless Chromium, and pictures at their limits. By the clock."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from measure import DATA
from scaling import random_tree

import treesearch as ts

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
METHODS = ["rep", "pep", "ebp", "ccp-1se"]

# A timer set in an animation frame fires once that frame has been painted.
PAINTED = "const painted = () => new Promise((r) => requestAnimationFrame(() => setTimeout(r)));"
OPENED = PAINTED + "painted().then(() => arguments[0](performance.now()));"
ACTIONS = (
    PAINTED
    + """
const slider = document.getElementById("slider");
const click = (element) => element.dispatchEvent(new MouseEvent("click", { bubbles: true }));
const times = { step: [], jump: [], cut: [] };
async function timed(kind, action) {
  await painted();
  const start = performance.now();
  action();
  await painted();
  times[kind].push(performance.now() - start);
}
(async () => {
  for (const method of document.querySelectorAll("#methods button")) {
    click(method);
    for (const share of [0, 0.3, 0.6, 0.9]) {
      slider.value = Math.floor(share * slider.max);
      await timed("jump", () => slider.dispatchEvent(new Event("input")));
      for (let move = 0; move < 10; move++) {
        const key = new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true });
        await timed("step", () => document.body.dispatchEvent(key));
      }
      await timed("cut", () => click([...document.querySelectorAll(".split .body")].at(-1)));
    }
  }
  arguments[0](times);
})();
"""
)


def elapsed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def processor_seconds(browser):
    metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return next(own["value"] for own in metrics if own["name"] == "ProcessTime")


def in_chromium(page):
    from browsing import NEEDED, open_chromium, set_width

    if (browser := open_chromium()) is None:
        print(f"skipped in part: {NEEDED}")
        return {}
    with browser, tempfile.TemporaryDirectory() as folder:
        page.save(path := Path(folder) / "page.html")
        set_width(browser, 1280)
        browser.set_script_timeout(300)
        openings = []
        for _ in range(3):
            browser.get("about:blank")
            browser.get(path.as_uri())
            openings.append(browser.execute_async_script(OPENED) / 1000)
        browser.execute_cdp_cmd("Performance.enable", {})
        before = processor_seconds(browser)
        times = browser.execute_async_script(ACTIONS)
        each = (processor_seconds(browser) - before) / sum(map(len, times.values()))
    return {
        "seconds to open, the slowest of three (target: at most 2)": max(openings),
        "ms for a step, the median": statistics.median(times["step"]),
        f"ms for a step, the slowest of {len(times['step'])} (target: 100)": max(times["step"]),
        "ms for a jump of the slider, the median": statistics.median(times["jump"]),
        "ms for a cut by hand, the median": statistics.median(times["cut"]),
        "ms of the page's processor time for any of these, the mean": 1000 * each,
    }


def page():
    if not DATA.is_dir():
        print(f"skipped: needs {DATA}")
        return {}
    # Only all of adult grows 8,000 nodes, so this holdout is a load to time and no test of a tree.
    train = ts.read(DATA / "more" / "adult.arff")
    tree, holdout = ts.grow(train), train.split(0.3, seed=0)[1]
    made, seconds = elapsed(lambda: ts.explore(tree, METHODS, train=train, holdout=holdout))
    return {
        "nodes in adult's tree": tree.n_nodes,
        "rows in the page": len(holdout),
        "seconds to trace four methods and make the page": seconds,
        "MB (target: under 5)": len(made.html.encode()) / 1e6,
        **in_chromium(made),
    }


def pictures():
    small, large = random_tree(398, chain=True), random_tree(10_000)
    drawings = {
        f"draw_space, {ts.count_prunings(small)} states": lambda: ts.draw_space(small),
        f"draw_tree, {large.n_nodes:,} nodes": lambda: ts.draw_tree(large),
    }
    return {
        f"seconds as SVG: {name}": elapsed(lambda draw=draw: draw().render())[1]
        for name, draw in drawings.items()
    }
