"""Short ways to work a page in a browser."""

from playwright.sync_api import expect


def click(page, name, within=None):
    with page.expect_navigation():
        (within or page).get_by_role("button", name=name, exact=True).click()


def press(page, key):
    """In the queue, which stays on its page while the answer loads."""
    page.keyboard.press(key)
    settle(page)


def settle(page):
    expect(page.locator("main")).not_to_have_attribute("aria-busy", "true")


def notice(page):
    return page.inner_text("#notice")
