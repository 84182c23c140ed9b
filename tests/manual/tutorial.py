"""The tutorial, step by step, in a browser and a terminal.

`python -m tests.manual.tutorial` takes its pictures again. The test takes the same steps, and keeps no picture.
"""

import io
import re
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.live import PASSWORD, Installation, chromium_path, eventually
from tests.manual import pages

OWNER = "demo-maya"
# The page's content then about fills the width of a page of the manual.
WINDOW = {"width": 1160, "height": 900}
MARGIN, BORDER = 12, 2
PATIENCE_MS = 30_000
BUSY_QUEUE = re.compile(r"^memoryhub_queue_(depth|running)\S* [1-9]", re.M)


class Reader:
    """Someone who follows the tutorial."""

    def __init__(self, installation, page, pictures):
        self.installation = installation
        self.page = page
        self.pictures = pictures
        self.terminal = pages.Terminal(installation, pages.ROOT)
        self.sections = pages.sections_of("tutorial.md")
        page.set_viewport_size(WINDOW)

    def follow_tutorial(self):
        self.start()
        self.review()
        self.connect()
        self.forget()
        self.sync()

    def start(self):
        self.installation.serve("--demo")
        _, shown = pages.blocks_of(self.sections["1. Start memoryhub"])
        printed = self.installation.log.read_text()
        assert without_places(printed).startswith(without_places(shown.code))
        self.page.goto(re.search(r"link: (\S+)", printed)[1])
        self.page.get_by_label("Username").fill("admin")
        self.page.get_by_label("Password").fill(PASSWORD)
        self.press("Create account")
        self.wait_for_samples()
        self.open("Inbox")
        self.take_picture("inbox", self.page.locator("#main h1"), self.rows().first)

    def wait_for_samples(self):
        """A reader is slower than the jobs that fill the inbox."""
        with self.installation.api(self.installation.token(), OWNER) as api:
            eventually(lambda: api.items("/recalls", session="school-pickup"), 300)
            metrics = f"{self.installation.url}/metrics"
            eventually(lambda: not BUSY_QUEUE.search(api.get(metrics).raise_for_status().text), 300)

    def review(self):
        self.rows().first.get_by_role("link", name="Work", exact=True).click()
        dropping, merging = self.page.locator(".hunk").nth(0), self.page.locator(".hunk").nth(1)
        expect(dropping).to_contain_text(re.compile(r"no meetings before 9:30\.\s+lost"))
        expect(dropping.get_by_role("radio", name="Reject")).to_be_checked()
        expect(merging.get_by_role("radio", name="Accept")).to_be_checked()
        self.take_picture("proposal", self.page.locator("#main h1"), self.page.locator(".finish"))
        self.press("Apply")
        self.wait_to_see(self.page.get_by_role("button", name="Undo"))

    def connect(self):
        self.open("Connect")
        self.page.get_by_role("textbox", name="Name").fill("tutorial")
        self.page.get_by_role("combobox", name="Owner").fill(OWNER)
        self.press("Create token")
        token = self.page.locator("#main pre").first.inner_text().strip()
        text = self.sections["3. Connect an agent"].replace(pages.ADDRESS, self.installation.url)
        self.terminal.follow(pages.blocks_of(text.replace("=TOKEN", f"={token}")))
        self.wait_to_see(self.page.get_by_text("Connected"))

    def forget(self):
        self.open("Search")
        self.search("piano")
        self.page.get_by_role("link", name="Maya is learning to play the piano.").click()
        self.press("Forget")
        self.wait_to_see(self.page.get_by_role("button", name="Restore"))
        self.terminal.follow(pages.blocks_of(self.sections["4. Forget a fact"]))

        self.open("Inbox")
        self.search("piano")
        expect(self.rows()).to_have_count(2)
        self.take_picture("held", self.rows().first, self.rows().last)
        for row in self.rows().all():
            self.decide(row, "Keep out")

    def sync(self):
        before, after = self.sections["5. Sync a folder of notes"].split("**Reject**")
        self.terminal.follow(pages.blocks_of(before))
        self.open("Inbox")
        self.search("garden")
        self.decide(self.rows(), "Reject")
        self.terminal.follow(pages.blocks_of(after))

    def open(self, name):
        link = self.page.get_by_role("navigation").get_by_role("link", name=name).first
        with self.page.expect_navigation():
            link.click()

    def search(self, words):
        self.page.get_by_role("searchbox").fill(words)
        with self.page.expect_navigation():
            self.page.keyboard.press("Enter")

    def press(self, name):
        self.page.get_by_role("button", name=name).click()

    def decide(self, row, choice):
        button = row.get_by_role("button", name=choice)
        button.click()
        expect(button).to_have_count(0, timeout=PATIENCE_MS)

    def rows(self):
        return self.page.locator("#main [data-item]")

    def wait_to_see(self, element):
        expect(element.first).to_be_visible(timeout=PATIENCE_MS)

    def take_picture(self, name, first, last):
        """The picture reaches from above `first` to the bottom of `last`, and is as wide as `last`."""
        self.page.mouse.move(0, 0)
        top, box = first.bounding_box()["y"], last.bounding_box()
        area = {
            "x": box["x"] - MARGIN,
            "y": top - MARGIN,
            "width": box["width"] + 2 * MARGIN,
            "height": box["y"] + box["height"] - top + MARGIN + BORDER,
        }
        shot = Image.open(io.BytesIO(self.page.screenshot(clip=area, animations="disabled")))
        # A palette makes the file a third of the size.
        shot.convert("RGB").quantize(dither=Image.Dither.NONE).save(
            self.pictures / f"{name}.png", optimize=True
        )


def without_places(text):
    """Addresses and folders differ from one installation to the next."""
    return re.sub(r"\S*/\S*", "PLACE", text)


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Installation(Path(folder)) as installation,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=chromium_path())
        Reader(installation, browser.new_page(), pages.DOCS / "pictures").follow_tutorial()


if __name__ == "__main__":
    main()
