package platform

import (
	"regexp"

	"github.com/distribution/reference"
)

// imageFlag is how a controller is told of an image that it will start, as cert-manager is of its solver's.
var imageFlag = regexp.MustCompile(`^--[-a-z0-9]+-image=(\S+/\S+)$`)

// appendImages finds containers at any depth, since every kind has its pods in another place.
func appendImages(images []string, value any) []string {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			images = appendImages(images, item)
		}
	case map[string]any:
		for key, field := range value {
			if containers, isList := field.([]any); isList && (key == "containers" || key == "initContainers") {
				images = append(images, containerImages(containers)...)
			} else {
				images = appendImages(images, field)
			}
		}
	}
	return images
}

// containerImages returns names in full, as containerd keeps them.
func containerImages(containers []any) (images []string) {
	for _, item := range containers {
		container, _ := item.(map[string]any)
		image, _ := container["image"].(string)
		names := []string{image}
		args, _ := container["args"].([]any)
		for _, arg := range args {
			if text, _ := arg.(string); imageFlag.MatchString(text) {
				names = append(names, imageFlag.FindStringSubmatch(text)[1])
			}
		}
		for _, name := range names {
			if ref, err := reference.ParseDockerRef(name); err == nil {
				images = append(images, ref.String())
			}
		}
	}
	return images
}
