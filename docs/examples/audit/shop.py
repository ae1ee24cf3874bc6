"""A one-file Django site that keeps carts in the cache, with a read-after-write bug.

django-redis writes to the first address in LOCATION and reads from the others. After adding an item
the browser is sent to the cart, which a replica may not have yet. The next item is then added to
the old cart, and the first is gone for good.

    lapse-lab audit -- python3 shop.py
"""

import os
from typing import Any

import django
from django.conf import settings
from django.core.cache import cache
from django.http import JsonResponse
from django.shortcuts import redirect
from django.test import Client
from django.urls import path

settings.configure(
    ROOT_URLCONF=__name__,
    SECRET_KEY="example",
    ALLOWED_HOSTS=["testserver"],
    CACHES={"default": {
        "BACKEND": "django_redis.cache.RedisCache",
        "LOCATION": [os.environ["REDIS_URL"], *os.environ["REDIS_REPLICA_URLS"].split(",")],
        "OPTIONS": {"CONNECTION_POOL_KWARGS": {"client_name": "shop"}},
    }},
)


def cart(request: Any, user: int) -> Any:
    items = cache.get(f"cart:{user}", [])
    if request.method == "POST":
        cache.set(f"cart:{user}", [*items, request.POST["item"]], timeout=3600)
        return redirect(request.path)
    return JsonResponse({"items": items})


urlpatterns = [path("cart/<int:user>", cart)]

if __name__ == "__main__":
    django.setup()
    browser = Client()
    for item in ("tea", "milk"):
        page = browser.post("/cart/42", {"item": item}, follow=True)
        print(f"After adding {item}, the cart shows {page.json()['items']}")
