# Static, since loading one more library would cost more than writing a small report.
LIBS += -l:libutf8proc.a

# The assembler embeds these, so the compiler's own list of dependencies lacks them.
$(BUILD)/src/output/html.o: src/output/page.css src/output/page.js
