"""The suites of Ruby and PHP projects."""

import shutil
from collections.abc import Iterator

from .survey import DraftedCheck, Survey, suite

_PHPUNIT_SETTINGS = ("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")


def rspec(survey: Survey) -> Iterator[DraftedCheck]:
    for folder in survey.folders_with(".rspec", "Gemfile", "*.gemspec"):
        if not survey.files("*_spec.rb", under=folder / "spec"):
            continue
        if gemfile := survey.upwards(folder, "Gemfile"):
            yield suite("Ruby", "bundle exec rspec", folder, survey.unwritten(gemfile.with_name("Gemfile.lock")))
        else:
            yield suite("Ruby", "rspec", folder)


def phpunit(survey: Survey) -> Iterator[DraftedCheck]:
    configured = survey.folders_with(*_PHPUNIT_SETTINGS)
    for folder in survey.folders_with("composer.json", *_PHPUNIT_SETTINGS):
        installed = survey.upwards(folder, "vendor/bin/pest") or survey.upwards(folder, "vendor/bin/phpunit")
        if installed:
            program = "../" * (len(folder.parts) - len(installed.parents[2].parts)) + f"vendor/bin/{installed.name}"
        elif shutil.which("phpunit"):
            program = "phpunit"
        else:
            program = "vendor/bin/phpunit"
        if folder in configured:
            yield suite("PHP", program, folder)
        elif survey.files("*Test.php", under=folder / "tests"):
            yield suite("PHP", f"{program} tests", folder)
