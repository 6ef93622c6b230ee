"""MQTT, and Home Assistant on top of it."""
