"""Visitors of a Django site whose sessions are in the cache at $CACHE.

Prints "running", goes on until a line comes on its input, and prints how many pages were right.
"""

import multiprocessing
import os
import sys
from typing import Any

import django
from django.conf import settings
from django.http import HttpResponse
from django.test import Client
from django.urls import path

VISITORS = 4
PAGES_PER_SESSION = 4

started, stopped = multiprocessing.Event(), multiprocessing.Event()


def count_visit(request: Any) -> Any:
    request.session["visits"] = request.session.get("visits", 0) + 1
    return HttpResponse(str(request.session["visits"]))


urlpatterns = [path("", count_visit)]


def visit(_: int) -> int:
    pages = 0
    while not stopped.is_set():
        if pages % PAGES_PER_SESSION == 0:
            browser = Client()
        assert int(browser.get("/").content) == pages % PAGES_PER_SESSION + 1, "a stale session"
        pages += 1
        started.set()
    return pages


def main() -> None:
    settings.configure(
        SECRET_KEY="test", ROOT_URLCONF=__name__, ALLOWED_HOSTS=["testserver"],
        MIDDLEWARE=["django.contrib.sessions.middleware.SessionMiddleware"],
        SESSION_ENGINE="django.contrib.sessions.backends.cache",
        # A new connection for each request, so that it meets another node than the last did.
        CACHES={"default": {"BACKEND": "django_redis.cache.RedisCache",
                            "LOCATION": os.environ["CACHE"],
                            "OPTIONS": {"CLOSE_CONNECTION": True}}})
    django.setup()
    with multiprocessing.Pool(VISITORS) as pool:
        visits = pool.map_async(visit, range(VISITORS))
        assert started.wait(20)
        print("running", flush=True)
        sys.stdin.readline()
        stopped.set()
        print(sum(visits.get()))


if __name__ == "__main__":
    main()
