"""The real `deadpan dashboard`, in a browser, beside a real `deadpan run`."""

from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.cli.test_run import PLAIN, SARCASTIC, live_run
from tests.processes import Running
from tests.support import DEADPAN


def test_the_page_follows_the_run_and_tries_a_post_on_it(page, brokers, tmp_path):
    with (
        live_run(brokers, tmp_path) as live,
        Running([*DEADPAN, "dashboard", live.out, "--port", 0], tmp_path / "served") as dashboard,
    ):
        page.goto(dashboard.prints(r"http://\S+")[0] + "/?show=all")
        expect(page.get_by_text("No posts yet")).to_be_visible()
        now = datetime.now(UTC).isoformat()
        texts = {"1": SARCASTIC, "2": PLAIN}
        stored = live.store(*({"id": n, "text": texts[n], "created_at": now} for n in texts))
        expect(page.locator(".post")).to_have_count(2)
        expect(page.locator("#run")).to_contain_text("Live")

        page.locator("textarea").fill(SARCASTIC)
        page.get_by_role("button", name="Analyze").click()
        expect(page.locator("#trial-verdict")).to_contain_text("score")
        score = float(page.inner_text("#trial-verdict").split()[-1])
        assert abs(score - stored["1"]["score"]) < 0.1
