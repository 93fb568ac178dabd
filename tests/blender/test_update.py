from support.blender import Blender, interpreter


def test_an_update_in_a_running_blender_does_not_use_the_old_contract(extension_zip, tmp_path):
    def inside(path):
        import sys

        import bpy

        for _ in range(2):
            bpy.ops.extensions.package_install_files(filepath=path, repo="user_default", enable_on_install=True)
            sys.modules["platelock.contract.settings"].DECLARATIONS.pop("night.mode", None)  # as an older one lacks it
        return bpy.context.scene.platelock.shots.add().settings.night_mode

    assert Blender(interpreter("52"), tmp_path).call(inside, add_on=False, path=extension_zip) == "auto"
