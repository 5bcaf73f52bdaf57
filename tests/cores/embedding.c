// A program with its own copy of the interpreter, or with libpython.
#include <Python.h>

int main(void)
{
	Py_Initialize();
	return PyRun_SimpleString("import posix\n"
				  "def inside():\n"
				  "    posix.abort()\n"
				  "inside()\n");
}
