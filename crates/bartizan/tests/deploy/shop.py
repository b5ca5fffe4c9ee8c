"""A Django site with its admin, a JSON API, and one page that is injectable on purpose.

shop.py FOLDER PORT
"""

import json
import sys

import django
from django.conf import settings

folder, port = sys.argv[1:]
CONTRIB = ["admin", "auth", "contenttypes", "sessions", "messages", "sites", "flatpages"]
settings.configure(
    SECRET_KEY="only for tests",
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    SITE_ID=1,
    STATIC_URL="/static/",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{folder}/shop.db"}},
    INSTALLED_APPS=[f"django.contrib.{name}" for name in CONTRIB],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {
                "context_processors": [
                    "django.template.context_processors.request",
                    "django.contrib.auth.context_processors.auth",
                    "django.contrib.messages.context_processors.messages",
                ]
            },
        }
    ],
)
django.setup()

from django.contrib import admin, auth
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.http import HttpResponse, JsonResponse
from django.urls import path


def book(request):
    if "title" in request.GET:
        condition = f"title = '{request.GET['title']}'"
    else:
        condition = f"id = {request.GET['id']}"
    try:
        rows = connection.cursor().execute(f"SELECT id, title FROM books WHERE {condition}")
        return HttpResponse(f"Books: {rows.fetchall()}")
    except DatabaseError as error:
        return HttpResponse(f"sqlite3.OperationalError: {error}", status=500)


def reviews(request):
    return JsonResponse(json.loads(request.body), status=201)


urlpatterns = [path("admin/", admin.site.urls), path("book", book), path("api/reviews", reviews)]

call_command("migrate", verbosity=0)
auth.get_user_model().objects.create_superuser("owner", password="k9'&<Zq)--;$x")
connection.cursor().executescript(
    """
    CREATE TABLE books (id, title); INSERT INTO books VALUES (1, 'Emma');
    CREATE TABLE vault (word); INSERT INTO vault VALUES ('xyzzy');
    """
)
call_command("runserver", port, "--noreload")
