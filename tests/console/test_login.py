"""A login's questions and notices in the console, against a real sshd."""

from contextlib import closing

import pytest

from tests.support.sshd import KEY_AND_CODE, PASSWORD_ONLY, Sshd, pam_module


@pytest.fixture
def site(user):
    with closing(Sshd()) as sshd:
        user.configure(ssh="site", ssh_config=str(sshd.config), workdir="")
        yield sshd


async def test_a_long_banner_leaves_the_question_and_its_field_in_sight(console, site):
    (site.folder / "banner").write_text("".join(f"[/b] rule {n}.\n" for n in range(30)))
    site.start(f"{PASSWORD_ONLY}\nBanner {site.folder}/banner")
    async with console() as hands:
        await hands.see("Password for guest@")
        await hands.press(*site.password)
        await hands.see("•" * len(site.password))
        await hands.press("pageup")
        await hands.see("[/b] rule 0.")
        await hands.press("enter")
        await hands.see("(local)  connected")


async def test_a_notice_stays_up_until_the_login_moves_on(console, site):
    (site.folder / "banner").write_text("Approve this on your phone\n")
    (site.folder / "wait").write_text(f"until [ -e {site.folder}/go ]; do sleep 0.05; done")
    site.start(
        f"{KEY_AND_CODE}\nBanner {site.folder}/banner",
        pam=[f"{pam_module('pam_exec')} /bin/sh {site.folder}/wait", "pam_permit.so"],
    )
    async with console() as hands:
        try:
            await hands.see("Approve this on your phone")
        finally:
            (site.folder / "go").touch()
        await hands.see("(local)  connected")
        assert "Approve" not in hands.text
