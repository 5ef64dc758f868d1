"""%%flopspy and budgets across cells, in a real kernel, with the report in a real browser."""

import json

import pytest

from harness import TORCH, G

pytestmark = pytest.mark.heavy

LOOP = "done = 0\nfor _ in range(50):\n    a @ b\n    done += 1"
CELLS = {
    "start": "%load_ext flopspy\nimport contextlib, flopspy, numpy as np\na, b = np.ones((10, 30)), np.ones((30, 20))",
    "counted": "%%flopspy\nkept = 7\nc = a @ b  # <b>mine</b>\nkept * 6",
    "stopped": f"%%flopspy --budget 30 kFLOP\n{LOOP}",
    "after": "print(kept, done)",
    "misused": "%%flopspy --budget lots\nprint('ran')",
    "opened": "stack = contextlib.ExitStack()\nblock = stack.enter_context(flopspy.flop_budget(30_000))",
    "later": LOOP,
    "idle": "print(done, block.total_flops)",
}


def test_cells(shop):
    source = f"""
        import json, nbclient, nbformat.v4 as format
        notebook = format.new_notebook(cells=[format.new_code_cell(cell) for cell in {list(CELLS.values())!r}])
        nbclient.NotebookClient(notebook, allow_errors=True, extra_arguments=["--HistoryManager.enabled=0"]).execute()
        print(json.dumps([cell.outputs for cell in notebook.cells]))
    """
    outputs = dict(zip(CELLS, json.loads(shop.python(source, python=TORCH).stdout)))
    report, value = (output["data"] for output in outputs["counted"])
    assert (f"{G:,}" in report["text/plain"], value["text/plain"]) == (True, "42")
    shown, error = outputs["stopped"]
    assert (f"{3 * G:,}" in shown["data"]["text/plain"], error["ename"]) == (True, "FLOPBudgetExceeded")  # fmt: skip
    assert outputs["after"][0]["text"] == "7 2\n"
    assert ["UsageError: The budget 'lots'" in each["text"] for each in outputs["misused"]] == [
        True
    ]
    assert outputs["later"][0]["ename"] == "FLOPBudgetExceeded"
    assert outputs["idle"][0]["text"] == f"2 {3 * G}\n"

    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path="/usr/bin/chromium").new_page()
        page.set_content(report["text/html"])
        row = page.frame_locator("iframe").locator("#table tbody tr").inner_text()
    assert "In[2].py:3" in row
    assert row.split()[-7:] == ["c", "=", "a", "@", "b", "#", "<b>mine</b>"]
