# The objects that the launcher links into every C and C++ program. The image's build runs this.
CFLAGS = -O2 -Wall -Wextra -Werror
CXXFLAGS = $(CFLAGS)

all: stdio.o iostream.o
