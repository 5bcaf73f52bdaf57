# Static, since loading one more library would cost more than writing a small report.
LIBS += -l:libutf8proc.a
