"""Real browsers for tests and benchmarks: the Chromium and the Firefox that are on the PATH.

Playwright drives Chromium. It can drive only its own build of Firefox, so Firefox is driven over WebDriver
BiDi, which it speaks itself. Each has a few primitives, and `Tab` builds all else on them. Nothing waits for
a length of time: every wait is for a condition.
"""

import base64
import io
import json
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

PROGRAMS = {
    "chromium": ["chromium", "chromium-browser", "google-chrome"],
    "firefox": ["firefox-esr", "firefox"],
}
WIDTH, HEIGHT = 1280, 720
PATIENCE = 120  # seconds until a wait fails; generous, for a loaded machine

_WAIT = """new Promise((resolve, reject) => {
  const deadline = Date.now() + %d;
  (async function check() {
    let value, failure;
    try { value = await (%s); } catch (error) { failure = error; }
    if (value) resolve(value instanceof Node || value);
    else if (Date.now() > deadline) reject(failure ?? new Error("never became true"));
    else setTimeout(check, 15);
  })();
})"""
# The middle of the first visible, enabled match whose text starts as given, if nothing covers it.
_MIDDLE = """(() => {
  const found = [...document.querySelectorAll(%s)]
    .find((one) => one.checkVisibility() && !one.disabled && one.textContent.trim().startsWith(%s));
  found.scrollIntoView({ block: "nearest" });
  const box = found.getBoundingClientRect(), middle = [box.x + box.width / 2, box.y + box.height / 2];
  return found.contains(document.elementFromPoint(...middle)) && middle;
})()"""
# WebDriver's codes for the keys that are no characters.
_KEYS = {
    **{"Enter": "\ue006", "Tab": "\ue004", "Escape": "\ue00c", "Space": " ", "Delete": "\ue017"},
    **{"ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015"},
    **{"Shift": "\ue008", "Control": "\ue009", "PageUp": "\ue00e", "PageDown": "\ue00f"},
}
_FIREFOX_PREFERENCES = {
    # Those that Firefox recommends for automation let all files share one storage, which users don't have.
    "remote.prefs.recommended": False,
    "network.dns.disabled": True,  # so that it calls nobody
    "browser.aboutwelcome.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.preonboarding.enabled": False,
    "browser.shell.checkDefaultBrowser": False,
    "browser.startup.homepage_override.mstone": "ignore",
    "browser.startup.page": 0,
    "datareporting.policy.dataSubmissionEnabled": False,
    "focusmanager.testmode": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "termsofuse.bypassNotification": True,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


def program_of(name):
    """The path of the browser `name`, or None."""
    return next(filter(None, map(shutil.which, PROGRAMS[name])), None)


def for_benchmarks(quick):
    """The names of the browsers that are there; for a quick run, of one."""
    return [name for name in PROGRAMS if program_of(name)][: 1 if quick else None]


@contextmanager
def launched(name):
    """A running browser, whose `new_tab()` gives a `Tab`. Its tabs share one profile, as a user's do."""
    with ExitStack() as stack:
        yield {"chromium": _Chromium, "firefox": _Firefox}[name](program_of(name), stack)


class Tab:
    """One tab. `errors` lists the exceptions that its scripts didn't catch."""

    def run(self, expression):
        """The value of a JavaScript expression, awaited, as JSON gives it."""
        return json.loads(self._evaluate(f"(async () => JSON.stringify(await ({expression})) ?? 'null')()"))

    def wait(self, expression):
        """Wait until a JavaScript expression is true, and give its value."""
        try:
            return self.run(_WAIT % (PATIENCE * 1000, expression))
        except Exception as error:
            raise AssertionError(
                f"{expression}\n{self.errors}\n{self.texts('dialog, [role=alert], #toast')}"
            ) from error

    def texts(self, selector):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.run(f"{found}.filter((one) => one.checkVisibility()).map((one) => one.innerText)")

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def wait_for_text(self, selector, text):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        self.wait(
            f"{found}.some((one) => one.checkVisibility() && one.innerText.includes({json.dumps(text)}))"
        )

    def box(self, selector):
        """An element's x, y, width and height."""
        return self.run(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect()")

    def press(self, keys):
        """Press keys such as "n Shift+ArrowRight Enter", one after another."""
        for key in keys.split():
            self._press(key)

    def type(self, text):
        for character in text:
            self._press("Space" if character == " " else character)

    def click(self, selector, text="", times=1):
        """Click, with the real mouse, the first visible match whose text starts with `text`."""
        self.click_at(*self.wait(_MIDDLE % (json.dumps(selector), json.dumps(text))), times=times)

    def pixels(self, selector):
        """What an element shows, as uint8 RGB (H, W, 3)."""
        return np.asarray(Image.open(io.BytesIO(self.screenshot(self.box(selector)))).convert("RGB"))


class _Chromium:
    def __init__(self, program, stack):
        from playwright.sync_api import sync_playwright

        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=program)
        stack.callback(browser.close)
        self.context = browser.new_context(viewport={"width": WIDTH, "height": HEIGHT})
        self.context.set_default_timeout(PATIENCE * 1000)

    def new_tab(self):
        return _ChromiumTab(self.context.new_page())


class _ChromiumTab(Tab):
    def __init__(self, page):
        self.page, self.errors = page, []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.open, self.close, self._evaluate = page.goto, page.close, page.evaluate
        self._press, self.activate = page.keyboard.press, page.bring_to_front

    def click_at(self, x, y, times=1):
        self.page.mouse.click(x, y, click_count=times)

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end)
        self.page.mouse.up()

    def screenshot(self, box=None):
        return self.page.screenshot(clip=box and {key: box[key] for key in ("x", "y", "width", "height")})

    def downloaded(self, action):
        """The bytes of the file that `action()` makes the browser download."""
        with self.page.expect_download() as download:
            action()
        return Path(download.value.path()).read_bytes()


class _Firefox:
    def __init__(self, program, stack):
        from websockets.sync.client import connect

        profile = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        preferences = _FIREFOX_PREFERENCES | {"browser.download.dir": str(profile)}
        lines = (
            f"user_pref({json.dumps(key)}, {json.dumps(value)});\n" for key, value in preferences.items()
        )
        (profile / "user.js").write_text("".join(lines), encoding="utf-8")
        command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        stack.enter_context(process)
        stack.callback(process.terminate)
        address = next(line.split()[-1] for line in process.stderr if "BiDi listening on" in line)
        process.stderr.close()
        self.socket = stack.enter_context(
            connect(
                f"{address}/session", max_size=None, proxy=None, open_timeout=PATIENCE, ping_interval=None
            )
        )
        self.numbers, self.events = count(1), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded", "browsingContext.downloadEnd"])

    def send(self, method, **params):
        number = next(self.numbers)
        self.socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := self.receive()).get("id") != number:
            pass
        if message["type"] == "error":
            raise RuntimeError(f"{method}: {message['message']}")
        return message["result"]

    def receive(self):
        message = json.loads(self.socket.recv(timeout=2 * PATIENCE))
        if message["type"] == "event":
            self.events.append(message["params"])
        return message

    def new_tab(self):
        return _FirefoxTab(self)


class _FirefoxTab(Tab):
    def __init__(self, browser):
        self.browser = browser
        self.context = browser.send("browsingContext.create", type="tab")["context"]
        self._send("browsingContext.setViewport", viewport={"width": WIDTH, "height": HEIGHT})

    @property
    def errors(self):
        uncaught = (event for event in self.browser.events if event.get("type") == "javascript")
        own = (event for event in uncaught if event["source"].get("context") == self.context)
        return [event["text"] for event in own if event["level"] == "error"]

    def open(self, address):
        self._send("browsingContext.navigate", url=address, wait="complete")

    def close(self):
        self._send("browsingContext.close")

    def activate(self):
        self._send("browsingContext.activate")

    def click_at(self, x, y, times=1):
        self._mouse(_move(x, y), *[_button("Down"), _button("Up")] * times)

    def drag(self, start, end):
        self._mouse(_move(*start), _button("Down"), _move(*end), _button("Up"))

    def screenshot(self, box=None):
        clip = {"clip": {"type": "box", **box}} if box else {}
        return base64.b64decode(self._send("browsingContext.captureScreenshot", **clip)["data"])

    def downloaded(self, action):
        before = len(self.browser.events)
        action()
        while not (ended := [event for event in self.browser.events[before:] if "filepath" in event]):
            self.browser.receive()
        return Path(ended[0]["filepath"]).read_bytes()

    def _send(self, method, **params):
        return self.browser.send(method, context=self.context, **params)

    def _evaluate(self, expression):
        target = {"context": self.context}
        answer = self.browser.send("script.evaluate", expression=expression, target=target, awaitPromise=True)
        if answer["type"] == "exception":
            raise RuntimeError(answer["exceptionDetails"]["text"])
        return answer["result"]["value"]

    def _press(self, key):
        held = [_KEYS.get(one, one) for one in (key.split("+") if len(key) > 1 else [key])]
        actions = [{"type": "keyDown", "value": one} for one in held]
        actions += [{"type": "keyUp", "value": one} for one in reversed(held)]
        self._send("input.performActions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def _mouse(self, *actions):
        self._send("input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])
        self._send("input.releaseActions")  # or the next click, if it came soon, would count as a double one


def _move(x, y):
    return {"type": "pointerMove", "x": round(x), "y": round(y)}


def _button(way):
    return {"type": f"pointer{way}", "button": 0}
