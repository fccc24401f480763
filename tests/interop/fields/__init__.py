"""Requests that hold a marker in one text field each, made from the SDKs' own definitions."""
