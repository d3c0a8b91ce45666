# The programs that the tests of JIT compilers profile.

RUNTIMES := $(BUILD)/workloads/runtimes
JDK ?= $(firstword $(wildcard /usr/lib/jvm/java-17-openjdk-*))
DOTNET_ROOT := $(abspath $(BUILD))/interop/dotnet/lib/dotnet

export DWELL_JAVA = $(JDK)/bin/java

workloads: $(RUNTIMES)/hot.js $(RUNTIMES)/hot.jar

$(RUNTIMES)/hot.js: tests/workloads/runtimes/hot.js
	$(call step,COPY) cp $< $@

$(RUNTIMES)/hot.jar: tests/workloads/runtimes/Hot.java
	$(call step,JAVAC) $(JDK)/bin/javac -Xlint:all -Werror -d $(@D)/classes $< && \
		$(JDK)/bin/jar --create --file $@ --main-class shop.Hot -C $(@D)/classes .

interop-dotnet: $(RUNTIMES)/hot.dll all
	@DWELL_DOTNET=$(DOTNET_ROOT)/dotnet $(LAUNCH) \
		tests/system/test_dotnet.py $(ARGS)

$(DOTNET_ROOT)/dotnet:
	$(call conda_create,$(BUILD)/interop/dotnet) dotnet-sdk

# The compiler by itself, since `dotnet build` would ask a registry for packages.
$(RUNTIMES)/hot.dll: tests/workloads/runtimes/Hot.cs $(DOTNET_ROOT)/dotnet
	$(call step,CSC) $(DOTNET_ROOT)/dotnet $(DOTNET_ROOT)/sdk/*/Roslyn/bincore/csc.dll -nologo \
		-optimize -warnaserror -out:$@ $< \
		$$(printf -- '-r:%s ' $(DOTNET_ROOT)/packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll) && \
		cp $(<D)/hot.runtimeconfig.json $(@D)

.PHONY: interop-dotnet
